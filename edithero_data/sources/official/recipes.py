"""A chain's recipe, read for labels and provenance. Geometry never comes from it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import OPERATIONS, Pose, as_pose
from edithero_data.sources.official.archives import DamagedArchive
from edithero_data.sources.official.release import MALFORMED, Json, Release, json_of

_FILES = {"place_report.json": list, "turn00_manifest.json": dict, "checks.json": dict, "provenance.json": dict}


@dataclass(frozen=True)
class PlacedPart:
    """The library part that a record placed. Of a group, the first."""

    library: str
    source: str
    part: str
    pose: Pose | None  # None where no one matrix says where the part went


class Recipe:
    """Every file of a recipe is optional. Records with an unknown operation are skipped, as the authors' code does."""

    def __init__(
        self,
        report: list[Json] | None = None,
        manifest: Json | None = None,
        checks: Json | None = None,
        provenance: Json | None = None,
    ) -> None:
        self.report, self.manifest, self.checks, self.provenance = report or [], manifest or {}, checks, provenance
        self.complete = bool(report and manifest)
        self.records: defaultdict[int, list[Json]] = defaultdict(list)
        for record in self.report:
            if operation(record) in OPERATIONS:
                self.records[int(record["turn"])].append(record)

    def label(self, turn: int, key: str) -> str | None:
        """A text that the turn's records repeat; the last one counts."""
        return next((str(record[key]) for record in reversed(self.records[turn]) if record.get(key)), None)

    def targets(self, turn: int) -> dict[str, Json]:
        """The last record about each node that the turn names; for turn 0, the manifest's entries."""
        if turn == 0:
            return dict(self.manifest.get("nodes") or {})
        return {node: record for record in self.records[turn] for node in _nodes(record)}

    def link(self, turn: int, node: str) -> PlacedPart | None:
        record = self.targets(turn).get(node)
        if record is None:
            return None
        if turn == 0:
            library, source, parts = "pv", self.manifest.get("host_oid"), record.get("pids") or []
            matrix = None if record.get("override_glb") else np.eye(4)
        elif operation(record) in ("add", "replace") and not record.get("self_transform"):
            first = (record.get("source_instances") or [record])[0]
            library, source = _library(first), first.get("added_oid")
            parts = record.get("added_pids") or [first.get("added_pid")]
            matrix = _placement(record, first)
        else:
            return None
        if not source or not parts or parts[0] in (None, ""):
            return None
        last = self.records[turn][-1] if turn else self.manifest
        if matrix is not None and (manual := (last.get("manual_pose_overrides") or {}).get(node)):
            matrix = _matrix(manual) @ matrix
        return PlacedPart(library, str(source), str(parts[0]), None if matrix is None else as_pose(matrix))

    def objects(self) -> list[tuple[str, str]]:
        """The library and id of every object that the chain draws on."""
        found = [("pv", self.manifest.get("host_oid"))]
        for record in self.report:
            found += [
                (_library(one), one.get("added_oid")) for one in [record, *(record.get("source_instances") or ())]
            ]
        for asset in (self.provenance or {}).get("assets") or ():
            found += [("pv", asset.get("objaverse_uid")), ("hy3d", asset.get("asset_id"))]
        return sorted({(library, str(source)) for library, source in found if source})


def read_recipe(release: Release, id: str, turns: int | None, warnings: list[str]) -> Recipe:
    """A chain's recipe, less whatever is damaged or does not fit its `turns`. Those faults go to `warnings`."""
    try:
        files = release.files("recipes", id, _FILES.__contains__)
    except DamagedArchive as error:
        warnings.append(str(error).rstrip("."))
        return Recipe()
    values: list[Any] = []
    for name, kind in _FILES.items():
        try:
            values.append(json_of(files.get(name), name, kind))
        except EditHeroError as error:
            warnings.append(f"{str(error).rstrip('.')}; it was left out")
            values.append(None)
    checks = values[2]
    try:
        recipe = Recipe(*values)
        last = max(recipe.records, default=0)
        # Ask now all that will be asked later, so that a fault cannot come up halfway through the chain.
        recipe.objects()
        for turn in range(last + 1):
            for node in recipe.targets(turn):
                recipe.link(turn, node)
    except MALFORMED as error:
        warnings.append(f"its recipe does not have the expected form ({error!r:.120}), and was left out")
        return Recipe(checks=checks)
    if turns is not None and last > turns:
        warnings.append(f"place_report.json has {last} turns, not {turns}, and was left out")
        return Recipe(checks=checks)
    if unknown := sorted(set(map(operation, recipe.report)) - set(OPERATIONS)):
        warnings.append(f"place_report.json has the unknown operation {unknown[0]!r}; such records label nothing")
    return recipe


def operation(record: Json) -> str:
    return str(record.get("op") or "replace")


def _library(record: Json) -> str:
    return "hy3d" if record.get("ds") == "hy3d" else "pv"


def _nodes(record: Json) -> list[str]:
    if operation(record) == "remove" and record.get("removed_slots"):
        return [f"slot_{slot}" for slot in record["removed_slots"]]
    return [record.get("glb_node") or f"slot_{record.get('slot')}"]


def _placement(record: Json, first: Json) -> np.ndarray | None:
    # These variants move a copy, or pieces of the part, so their matrix is not the library part's pose.
    indirect = ("initial_node", "asset_copy", "reinstall_snapshot", "component_transforms")
    if any(record.get(key) or first.get(key) for key in indirect):
        return None
    outer = record.get("transform") or record.get("transform_affine")
    if first is record:
        return _matrix(outer) if outer else None
    return np.asarray((_matrix(outer) if outer else np.eye(4)) @ _matrix(first["transform"]))


def _matrix(rows: Any) -> np.ndarray:
    return np.array(rows, np.float64).reshape(4, 4)
