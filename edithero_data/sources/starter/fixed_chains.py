"""The starter set's test chains. People keep runs and scores on them, so they stay as the engine first planned them.

fixed_chains.jsonl has their edits. It names parts by their models, since ids depend on how textures are encoded.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from edithero_data.dataset.chain import as_pose
from edithero_data.engine.ingest.library import Item, SourceModel, empty_plans
from edithero_data.engine.plan import Choice, Operation, Plan, Step
from edithero_data.engine.planning.replay import tidy
from edithero_data.engine.vocabulary import Label


class FixedChoice(msgspec.Struct, array_like=True):
    label: tuple[str, str, str, str]  # its noun, kind, modifier and colour
    part: str | None  # a prop's file, or "<host's file>#<slot>"
    poses: list[list[float]]  # the top three rows of each
    finish: str
    seed: int | None


class FixedChain(msgspec.Struct):
    id: str
    host: str
    azimuth: float
    absent: list[str]  # the slots that an assembly has yet to add
    steps: list[tuple[int, Operation, tuple[str, ...], list[FixedChoice]]]  # the first choice is the one made


def plans(models: Sequence[SourceModel]) -> list[Plan]:
    hosts, items = {plan.host: plan for plan in empty_plans(models)}, items_by_name(models)
    found = []
    for line in Path(__file__).with_suffix(".jsonl").read_bytes().splitlines():
        chain = msgspec.json.decode(line, type=FixedChain)
        steps = []
        for key, op, slots, fixed in chain.steps:
            choices = [_choice(choice, items) for choice in fixed]
            steps.append(Step(key, op, slots, choices[0] if choices else None, tuple(choices[1:])))
        start = tuple(replace(slot, present=slot.name not in chain.absent) for slot in hosts[chain.host].start)
        fields = {"id": chain.id, "family": chain.id[0], "split": "test"}
        found.append(replace(hosts[chain.host], start=start, azimuth=chain.azimuth, steps=tuple(steps), **fields))  # type: ignore[arg-type]
    return found


def items_by_name(models: Sequence[SourceModel]) -> dict[str, Item]:
    items = {model.entry.file: model.items[0] for model in models if not model.slots}
    return items | {f"{m.entry.file}#{slot.name}": item for m in models for slot, item in zip(m.slots, m.items)}


def _choice(fixed: FixedChoice, items: dict[str, Item]) -> Choice:
    poses = tuple(as_pose(tidy(np.reshape([*pose, 0, 0, 0, 1], (4, 4)))) for pose in fixed.poses)
    if fixed.part is None:
        return Choice(Label(*fixed.label), poses=poses, finish=fixed.finish, seed=fixed.seed)
    return Choice(Label(*fixed.label), (items[fixed.part].id,) * len(poses), poses, items[fixed.part].credit)
