"""What the review page is told about the chains, as JSON values."""

from dataclasses import asdict

from edithero_data.core.fingerprints import fingerprint
from edithero_data.engine.plan import Plan
from edithero_data.engine.review.session import Review


def revision(review: Review, id: str) -> str:
    """Changes with every action, so that a page cannot judge what it has not shown."""
    past = review.store.past(id)
    return fingerprint(past[-1], len(past))


def overview(review: Review) -> list[dict[str, object]]:
    return [_progress(review, id) for id in review.dataset.ids(None)]


def describe(review: Review, id: str) -> dict[str, object]:
    chain, past = review.chain(id), review.store.past(id)
    plan, last = Plan.of(chain), past[-1]
    nouns = {slot.name: slot.label.noun for slot in plan.start}
    for step in plan.steps:
        if step.choice is not None:
            nouns.setdefault(step.slots[0], step.choice.label.noun)
    turns = [
        {
            "key": step.key,  # unlike its number, this outlasts the dropping of another turn
            "op": turn.op,
            "instruction": turn.instruction,
            "movable": turn.op in ("add", "replace"),
            "candidates": [choice.finish or choice.label.phrase for choice in step.alternatives],
            **asdict(verdict),
        }
        for turn, step, verdict in zip(chain.turns, plan.steps, last.verdicts)
    ]
    return {
        "id": id,
        "progress": _progress(review, id),
        "revision": revision(review, id),
        "version": last.version,
        "azimuth": chain.camera.start_az,
        "elevation": chain.camera.elevation,
        "undo": {"action": last.action, "turn": last.turn} if len(past) > 1 else None,
        "slots": [{"name": name, "noun": noun} for name, noun in nouns.items()],
        "turns": turns,
    }


def _progress(review: Review, id: str) -> dict[str, object]:
    last = review.store.past(id)[-1]
    return {
        "id": id,
        "turns": len(last.verdicts),
        "accepted": last.accepted,
        "draft": not last.passes,
        "reviewed": last.reviewed,
        "marks": review.marks(id),
    }
