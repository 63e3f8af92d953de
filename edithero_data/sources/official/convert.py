"""Turns one chain of the release into a Chain, its parts and its renders."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import (
    FAMILIES,
    OPERATIONS,
    Chain,
    Change,
    Turn,
    check_chain_id,
    is_plain_path,
    make_chain,
)
from edithero_data.dataset.records import Part, Render
from edithero_data.mesh import Mesh
from edithero_data.sources.official.checks import check_states
from edithero_data.sources.official.parts import PartLibrary
from edithero_data.sources.official.recipes import Recipe, operation
from edithero_data.sources.official.release import LIBRARIES, Json, json_of
from edithero_data.sources.official.states import NodesBySlot, changed_slots, derive_changes, read_renders, read_states

PartIds = dict[str, dict[str, str]]  # an object's folder -> part name -> part id


@dataclass(frozen=True)
class Converted:
    chain: Chain
    parts: list[Part]
    renders: list[Render]
    part_ids: PartIds  # of the library objects whose parts are among `parts`


def convert_chain(library: PartLibrary, id: str, known: PartIds) -> Converted:
    """`known` are the library objects that are stored already. An EditHeroError's text follows the chain's id."""
    try:
        return _convert(library, id, known)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise EditHeroError(f"its JSON files do not have the expected form ({error!r:.120}).") from error


def _convert(library: PartLibrary, id: str, known: PartIds) -> Converted:
    release, family = library.release, id.partition("/")[0]
    check_chain_id(id)
    if family not in FAMILIES or "/" not in id:
        raise EditHeroError(f"its id must start with a family ({', '.join(FAMILIES)}) and a slash.")
    if id in release.repeated:
        raise EditHeroError("data/chains.json lists it twice.")
    camera, recipe = release.camera(id), Recipe(release, id)
    mask_files = release.files("part_masks", id, lambda name: name == "masks.json" or name.endswith(".png"))
    masks = json_of(mask_files.get("masks.json"), "masks.json", dict)
    turns = _turns(release.entries[id], recipe, masks)
    states = read_states(release, id, len(turns))
    renders, warnings = read_renders(release, id, len(turns), mask_files)
    if camera.normalize != "none":
        warnings.append(f"its cameras rescale each state ({camera.normalize}), so they were fixed on the start state")
        camera = camera.denormalized(Mesh(tuple(states[0].values())).bounds)

    log = derive_changes(0, "add", (), {}, states[0])
    for number, (before, after) in enumerate(zip(states, states[1:]), 1):
        turn = turns[number - 1]
        if masks is None:
            turn = turns[number - 1] = replace(turn, slots=_named(recipe, number, before, after))
        if not turn.slots:
            warnings.append(f"turn {number} names no slot, so its edit region is empty")
        log += derive_changes(number, turn.op, turn.slots, before, after)

    parts: list[Part] = []
    part_ids: PartIds = {}
    for folder in (f"{LIBRARIES[name]}{source}/" for name, source in recipe.objects() if is_plain_path(source)):
        if folder not in known:
            found, problems = library.read(folder)
            part_ids[folder] = {name: part.id for name, part in found.items()}
            parts += found.values()
            warnings += [f"left out the library part {path}: {cause}" for path, cause in problems.items()]
    log = [_linked(change, recipe, known | part_ids) for change in log]

    nodes = {node.digest: node for state in states for node in state.values()}
    chain = make_chain(
        id=id,
        host=release.host(id),
        family=family,
        turns=turns,
        log=log,
        camera=camera,
        load_part=nodes.__getitem__,
        license=release.license(id),
        sources=tuple(sorted({release.host(id), *(source for _, source in recipe.objects())})),
    )
    logged = [recipe.targets(change.turn).get(change.slot) for change in log if change.record]
    details = {
        "entry": release.entries[id],
        "host_caption": library.caption(recipe.manifest.get("host_oid") or release.host(id), None),
        "attribution": release.credits(id),
        "provenance": recipe.provenance,
        "manifest": recipe.manifest or None,
        "other_records": [r for records in recipe.records.values() for r in records if r not in logged],
        "sources_known": recipe.complete,
        "regions": "masks.json" if masks else "changed nodes",
        "checks": check_states(chain, recipe.checks),
        "warnings": warnings,
    }
    parts += _state_parts(library, chain, recipe)
    return Converted(replace(chain, details=_text(details)), parts, renders, part_ids)


def _turns(entry: Json, recipe: Recipe, masks: Json | None) -> list[Turn]:
    """From the index, and from the recipe where the index is silent."""
    chinese = next((v for k, v in entry.items() if isinstance(v, list) and re.search(r"_(zh|cn)$|chinese", k)), None)
    counts: Json = {
        "n_turns": entry.get("n_turns"),
        **{key: len(entry[key]) for key in ("instructions", "operations") if key in entry},
        "Chinese instructions": len(chinese) if chinese else None,
        "masks.json": None if masks is None else len(masks["turns"]),
        "place_report.json": recipe.turn_count,
    }
    stated = {name: int(count) for name, count in counts.items() if count is not None}
    if len(set(stated.values())) > 1:
        raise EditHeroError(f"turn counts disagree: {', '.join(f'{name} {n}' for name, n in stated.items())}.")
    turns = []
    for index in range(max(stated.values(), default=0)):
        recorded = [operation(record) for record in recipe.records[index + 1]] or [""]
        op = entry["operations"][index] if "operations" in entry else recorded[-1]
        if op not in OPERATIONS:
            raise EditHeroError(f"turn {index + 1} has the unknown operation {op!r}.")
        text = entry["instructions"][index] if "instructions" in entry else recipe.label(index + 1, "instruction")
        if not text or not isinstance(text, str):
            raise EditHeroError(f"turn {index + 1} has no instruction.")
        slots = () if masks is None else tuple(dict.fromkeys(masks["turns"][index]["nodes"]))
        translated = str(chinese[index]) if chinese and chinese[index] else recipe.label(index + 1, "instruction_zh")
        turns.append(Turn(op, text, slots, translated))
    if not turns:
        raise EditHeroError("it has no turns.")
    return turns


def _named(recipe: Recipe, turn: int, before: NodesBySlot, after: NodesBySlot) -> tuple[str, ...]:
    """Without masks.json: the nodes that changed, less those that the recipe shows were only carried along."""
    targets = [slot for slot in recipe.targets(turn) if before.get(slot) is not after.get(slot)]
    return tuple(targets or changed_slots(before, after))


def _linked(change: Change, recipe: Recipe, part_ids: PartIds) -> Change:
    record = recipe.targets(change.turn).get(change.slot)
    if record is None or change.op == "move":
        return change
    labels: dict[str, Any] = {"record": _text(record)}
    if change.turn and change.part:
        labels["op"] = operation(record) if operation(record) != "remove" else change.op
    if change.op == "retexture" and record.get("prompt"):
        labels["material"] = str(record["prompt"])
    if change.part and (link := recipe.link(change.turn, change.slot)):
        labels["source_part"] = part_ids.get(f"{LIBRARIES[link.library]}{link.source}/", {}).get(link.part)
        labels["source_pose"] = link.pose
    return replace(change, **labels)


def _state_parts(library: PartLibrary, chain: Chain, recipe: Recipe) -> list[Part]:
    """Each distinct node as the states have it, labelled after what was last put in its slot."""
    parts: dict[str, Part] = {}
    labels: dict[str, Json] = {}
    for change in chain.log:
        if change.part is None:
            continue
        if link := recipe.link(change.turn, change.slot):
            labels[change.slot] = {"source": link.source, "caption": library.caption(link.source, link.part)}
        elif change.op in ("add", "replace"):
            labels[change.slot] = {} if change.turn else {"source": chain.host}
        if change.part not in parts:
            known = labels[change.slot]
            credit = library.release.credit(known["source"]) if known else {}
            known = known | {"author": credit.get("author"), "license": credit.get("license") or chain.license}
            parts[change.part] = Part.of(chain.load_part(change.part), kind="derived", name=change.slot, **known)
    return list(parts.values())


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
