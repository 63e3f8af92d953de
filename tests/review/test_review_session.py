import numpy as np
import pytest

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.reader import load
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.verify import verify
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.review import Review

ADDS, COATS = "A/wagon_s0", "M/wagon_s0"


def statuses(review, id):
    return [turn["status"] for turn in review.describe(id)["turns"]]


def accept_all(review, id):
    for turn in (1, 2, 3):
        review.accept(id, turn)


def added(chain, turn):
    return next(node for node in chain.state(turn).mesh.nodes if node.name in chain.turns[turn - 1].slots)


def test_a_chain_is_reviewed_only_while_every_turn_is_accepted(folder):
    with Review(folder) as review:
        for turn in (1, 2, 3):
            assert not load(folder)[ADDS].reviewed
            review.accept(ADDS, turn)
        assert load(folder)[ADDS].reviewed
        assert not load(folder)[COATS].reviewed
        review.flag(ADDS, 2, "too small")
        assert not load(folder)[ADDS].reviewed
        review.undo(ADDS)
        assert load(folder)[ADDS].reviewed


def test_a_repair_reaches_the_dataset_and_reopens_later_turns(folder):
    old = load(folder)[ADDS]
    size = np.ptp(added(old, 2).bounds, axis=0)
    with Review(folder) as review:
        accept_all(review, ADDS)
        review.adjust(ADDS, 2, scale=0.95)
        assert statuses(review, ADDS) == ["accepted", "open", "open"]
    data = load(folder)
    new = data[ADDS]
    assert not new.reviewed
    assert [a == b for a, b in zip(old.state_hashes, new.state_hashes)] == [True, True, False, False]
    assert np.allclose(np.ptp(added(new, 2).bounds, axis=0), 0.95 * size, rtol=1e-4)
    assert data.renders(ADDS, 3, data.renderers(ADDS)[0]) == render_chain(new)[-4:]
    assert verify(folder).ok


def test_rewording_reopens_only_its_turn_and_flags_follow_their_turns(folder):
    with Review(folder) as review:
        accept_all(review, COATS)
        review.reword(COATS, 2, "Paint it.")
        assert statuses(review, COATS) == ["accepted", "open", "accepted"]
        review.flag(COATS, 2, "which?")
        review.swap(COATS, 1, 0)
        assert statuses(review, COATS) == ["open", "flagged", "open"]
    assert load(folder)[COATS].turns[1].instruction == "Paint it."


def test_a_repair_that_fails_a_check_stays_out_of_the_dataset(folder):
    built = load(folder)[ADDS].hash
    with Review(folder) as review:
        review.adjust(ADDS, 3, shift=(0, 0.2, 0))
        with pytest.raises(EditHeroError, match="Turn 3 fails a check"):
            review.accept(ADDS, 3)
    assert load(folder)[ADDS].hash == built
    with Review(folder) as review:
        assert review.describe(ADDS)["progress"]["draft"]
        review.adjust(ADDS, 3, shift=(0, -0.2, 0), scale=0.97)
        assert load(folder)[ADDS].hash == review.chain(ADDS).hash != built


@pytest.mark.parametrize(
    ("id", "action", "arguments"),
    [
        (ADDS, "adjust", {"turn": 1, "rotate": (0, 20, 0)}),
        (ADDS, "swap", {"turn": 1, "index": 0}),
        (ADDS, "rename", {"slot": "seat", "noun": "bench"}),
        (ADDS, "merge", {"slots": ["wheel_front_left", "wheel_front_right"], "noun": "wheels"}),
        (COATS, "drop", {"turn": 2}),
        (COATS, "swap", {"turn": 1, "index": 0}),
        (COATS, "reword", {"turn": 1, "text": "Paint it."}),
    ],
)
def test_every_action_is_undone_exactly_after_a_restart(folder, id, action, arguments):
    before = load(folder)
    chain, parts = before[id], set(before.parts)
    with Review(folder) as review:
        review.act(id, action, **arguments)
        assert review.chain(id).details != chain.details
    with Review(folder) as review:
        review.undo(id)
        with pytest.raises(EditHeroError, match="nothing to undo"):
            review.undo(id)
    after = load(folder)
    assert (after[id].hash, after[id].details, set(after.parts)) == (chain.hash, chain.details, parts)
    assert verify(folder).ok


def test_an_action_that_was_cut_short_is_finished_at_the_next_start(folder, monkeypatch):
    def killed(self):
        raise KeyboardInterrupt

    with Review(folder) as review, monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DatasetWriter, "commit", killed)
        review.reword(ADDS, 1, "Put something down.")
    with Review(folder):
        assert load(folder)[ADDS].turns[0].instruction == "Put something down."


def test_refused_actions_change_nothing(folder):
    with Review(folder) as review:
        revision = review.revision(ADDS)
        for action, arguments in [
            ("accept", {"turn": 0}),
            ("swap", {"turn": 1, "index": 99}),
            ("adjust", {"turn": 1, "scale": -1}),
            ("reword", {"turn": 4, "text": "No."}),
            ("rename", {"slot": "absent", "noun": "x"}),
            ("describe", {}),
        ]:
            with pytest.raises(EditHeroError):
                review.act(ADDS, action, **arguments)
        assert review.revision(ADDS) == revision


def test_one_review_at_a_time(folder):
    with Review(folder), pytest.raises(EditHeroError, match="already being reviewed"), Review(folder):
        pass
