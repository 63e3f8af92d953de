from dataclasses import replace

import numpy as np
import pytest

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.reader import load
from edithero_data.dataset.rendering import render_chain
from edithero_data.dataset.verify import verify
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.review import Review
from edithero_data.engine.review.page_data import describe, revision

ADDS, COATS, MIXED = "A/wagon_s0", "M/wagon_s0", "G/wagon_s0"
REAR = ["wheel_rear_left", "wheel_rear_right"]


def statuses(review, id):
    return [turn["status"] for turn in describe(review, id)["turns"]]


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
        assert describe(review, ADDS)["progress"]["draft"]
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


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("go_on", [False, True])
def test_an_action_that_failed_is_never_applied_and_saved_ones_stay(folder, monkeypatch, fault, go_on):
    def failing(*_):
        raise fault

    built = load(folder)[COATS].turns[0].instruction
    with Review(folder) as review:
        review.reword(COATS, 2, "Saved before.")
        with monkeypatch.context() as patch, pytest.raises(fault):
            patch.setattr(DatasetWriter, "commit", failing)
            review.reword(COATS, 1, "Not saved.")
        if go_on:
            review.reword(COATS, 3, "Saved after.")
    with Review(folder) as review:
        for chain in (review.chain(COATS), load(folder)[COATS]):
            assert [turn.instruction for turn in chain.turns[:2]] == [built, "Saved before."]
            assert (chain.turns[2].instruction == "Saved after.") == go_on


def test_a_dataset_may_be_extended_during_a_review(folder):
    with Review(folder) as review:
        review.reword(COATS, 1, "Before.")
        writer = DatasetWriter(folder, "built")
        writer.stage("more", replace(load(folder)[MIXED], id="G/wagon_s1"))
        writer.commit()
        review.adjust(MIXED, 1, scale=0.95)
        accept_all(review, COATS)
        review.flag("G/wagon_s1", 1)
        mended = review.chain(MIXED).hash
    data = load(folder)
    assert (data[COATS].turns[0].instruction, data[COATS].reviewed, data[MIXED].hash) == ("Before.", True, mended)
    assert data["G/wagon_s1"].hash != mended and verify(folder).ok


def test_a_reviewed_chain_is_not_reviewed_while_it_has_a_draft(folder):
    with Review(folder) as review:
        accept_all(review, ADDS)
        review.adjust(ADDS, 3, shift=(0, 0.2, 0))
        review.flag(ADDS, 1)
        assert not load(folder)[ADDS].reviewed
        review.undo(ADDS)
        review.undo(ADDS)
        assert load(folder)[ADDS].reviewed


def test_names_that_no_instruction_uses_leave_acceptances_alone(folder):
    with Review(folder) as review:
        accept_all(review, COATS)
        review.rename(COATS, "wheel_front_left", "tyre")
        assert load(folder)[COATS].reviewed
        review.rename(COATS, "seat", "bench")
        assert statuses(review, COATS) == ["open", "accepted", "open"]


def test_merging_wheels_that_a_turn_replaces_keeps_every_wheel(folder):
    def surfaces(chain):
        return [sorted(map(tuple, chain.state(turn).mesh.geometry[0].round(4).tolist())) for turn in range(5)]

    with Review(folder) as review:
        first = surfaces(review.chain(MIXED))
        review.swap(MIXED, 2, 0)
        second = added(review.chain(MIXED), 2).primitives[0].material
        review.undo(MIXED)
        with pytest.raises(EditHeroError, match="Turn 2 places a part in wheel_rear_left but not in wheel_front_left"):
            review.merge(MIXED, ["wheel_front_left", "wheel_rear_left"], "left wheels")
        review.merge(MIXED, REAR, "rear wheels")
    merged = load(folder)[MIXED]
    assert surfaces(merged) == first and merged.turns[1].slots == ("rear_wheels",)
    assert "the rear wheels" in merged.turns[1].instruction and "large wheels" in merged.turns[1].instruction
    with Review(folder) as review:
        review.swap(MIXED, 2, 0)
    swapped = load(folder)[MIXED]
    assert surfaces(swapped) == first and second in [piece.material for piece in added(swapped, 2).primitives]
    assert verify(folder).ok


def test_a_refused_drop_names_a_turn_that_can_be_dropped(folder):
    with Review(folder) as review:
        for first in (4, 3):
            with pytest.raises(EditHeroError, match=f"without turn 1. Drop turn {first} first"):
                review.drop(MIXED, 1)
            review.drop(MIXED, first)
        review.drop(MIXED, 1)
        assert [turn.op for turn in review.chain(MIXED).turns] == ["replace"]


def test_a_later_replacement_follows_a_mend_and_a_swap_keeps_it_for_later(folder):
    with Review(folder) as review:
        built = review.chain(MIXED)
        review.adjust(MIXED, 1, shift=(0, 0, -0.1))
        review.reword(MIXED, 1, "Load the crate.")
        mended = review.chain(MIXED)
        moves = [added(mended, turn).bounds - added(built, turn).bounds for turn in (1, 3)]
        assert moves[0][0, 2] < -0.4 and np.allclose(*moves, atol=1e-5)

        assert "moves and wording stayed with the other candidate, crate" in review.swap(MIXED, 1, 0)
        assert "barrel" in review.chain(MIXED).turns[0].instruction
        assert np.allclose(added(review.chain(MIXED), 3).bounds, added(built, 3).bounds, atol=1e-5)
        assert review.swap(MIXED, 1, 0) is None
        back = review.chain(MIXED)
        assert (back.turns[0].instruction, back.state_hashes[1]) == ("Load the crate.", mended.state_hashes[1])
        assert np.allclose(added(back, 3).bounds, added(mended, 3).bounds, atol=1e-5)


def test_notes_outlast_verdicts_and_are_listed(folder):
    with Review(folder) as review:
        review.flag(COATS, 3, "too dark")
        review.flag(COATS, 3)
        review.accept(COATS, 3)
        review.drop(COATS, 2)
        review.flag(ADDS, 1)
        marks = [(mark.chain, mark.turn, mark.flagged, mark.note) for mark in review.marks()]
    assert marks == [(ADDS, 1, True, ""), (COATS, 2, False, "too dark")]


def test_refused_actions_change_nothing(folder):
    with Review(folder) as review:
        before = revision(review, ADDS)
        for action, arguments in [
            ("accept", {"turn": 0}),
            ("swap", {"turn": 1, "index": 99}),
            ("adjust", {"turn": 1, "scale": -1}),
            ("reword", {"turn": 4, "text": "No."}),
            ("rename", {"slot": "absent", "noun": "x"}),
            ("chain", {}),
        ]:
            with pytest.raises(EditHeroError):
                review.act(ADDS, action, **arguments)
        assert revision(review, ADDS) == before


def test_one_review_at_a_time(folder):
    with Review(folder), pytest.raises(EditHeroError, match="already being reviewed"), Review(folder):
        pass
