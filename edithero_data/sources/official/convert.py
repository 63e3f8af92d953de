"""Turns one chain of the release into a Chain, its parts and its renders.

Only the states, the index and the cameras are required. A fault in anything else becomes a warning.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import FAMILIES, Chain, Change, check_chain_id, make_chain
from edithero_data.dataset.records import Part, Render
from edithero_data.mesh import Mesh
from edithero_data.sources.official.agreement import compare_pictures
from edithero_data.sources.official.archives import DamagedArchive
from edithero_data.sources.official.checks import check_states
from edithero_data.sources.official.details import Details
from edithero_data.sources.official.parts import PartLibrary
from edithero_data.sources.official.pictures import read_renders
from edithero_data.sources.official.recipes import Recipe, operation, read_recipe
from edithero_data.sources.official.release import LIBRARIES, MALFORMED, Json, Release
from edithero_data.sources.official.states import derive_changes, read_states
from edithero_data.sources.official.turns import named_slots, read_turns, turn_count

PartIds = dict[str, dict[str, str]]  # an object's folder -> part name -> part id


@dataclass(frozen=True)
class Converted:
    chain: Chain
    parts: list[Part]
    renders: list[Render]


def convert_chain(release: Release, id: str, library: PartLibrary | None, part_ids: PartIds) -> Converted:
    """Without a `library`, the chain gets no labels from its recipe. An EditHeroError's text follows the chain's id."""
    check_chain_id(id)
    if id.partition("/")[0] not in FAMILIES or "/" not in id:
        raise EditHeroError(f"its id must start with a family ({', '.join(FAMILIES)}) and a slash.")
    if id in release.repeated:
        raise EditHeroError("data/chains.json lists it twice.")
    try:
        return _convert(release, id, library, part_ids)
    except MALFORMED as error:
        raise EditHeroError(f"its JSON files do not have the expected form ({error!r:.120}).") from error


def _convert(release: Release, id: str, library: PartLibrary | None, part_ids: PartIds) -> Converted:
    entry, camera = release.entries[id], release.camera(id)
    warnings: list[str] = []
    with ThreadPoolExecutor(2) as pool:  # on the Hub, the three tars are searched side by side
        optional = [pool.submit(release.files, kind, id, _is_picture_data) for kind in ("renders", "part_masks")]
        states = read_states(release, id, turn_count(entry), warnings)
    pictures: list[dict[str, bytes]] = []
    for files in optional:
        try:
            pictures.append(files.result())
        except DamagedArchive as error:
            warnings.append(str(error).rstrip("."))
            pictures.append({})
    images, mask_files = pictures
    count = len(states) - 1
    own_recipe = cache(lambda: read_recipe(release, id, count, warnings))
    named = named_slots(mask_files.get("masks.json"), count, warnings)
    turns = read_turns(entry, states, named, own_recipe, warnings)
    recipe = Recipe() if library is None else own_recipe()
    if camera.normalize != "none":
        warnings.append(f"its cameras rescale each state ({camera.normalize}), so they were fixed on the start state")
    fixed_camera = camera.denormalized(Mesh(tuple(states[0].values())).bounds)

    log = derive_changes(0, "add", (), {}, states[0])
    for number, turn in enumerate(turns, 1):
        log += derive_changes(number, turn.op, turn.slots, states[number - 1], states[number])
        turns[number - 1] = replace(turn, instruction_zh=turn.instruction_zh or recipe.label(number, "instruction_zh"))
    nodes = {node.digest: node for state in states for node in state.values()}
    chain = make_chain(
        id=id,
        host=release.host(id),
        family=id.partition("/")[0],
        turns=turns,
        log=[_linked(change, recipe, part_ids) for change in log],
        camera=fixed_camera,
        load_part=nodes.__getitem__,
        license=release.license(id),
        sources=tuple(sorted({release.host(id), *(source for _, source in recipe.objects())})),
    )

    renders = read_renders(images, mask_files, count, warnings)
    # Cameras that rescale each state were fixed on the first, so only its pictures can agree.
    agreement = compare_pictures(chain, [r for r in renders if camera.normalize == "none" or r.turn == 0])
    if agreement.camera_fault:
        renders = []  # a method would be given a target picture with the wrong camera
    if agreement.mask_faults:
        numbers = ", ".join(map(str, agreement.mask_faults))
        warnings.append(f"the mask pictures of turn {numbers} show other parts than the named slots")
    logged = [recipe.targets(change.turn).get(change.slot) for change in chain.log if change.record]
    details = Details(
        entry=entry,
        host_caption=library.caption(recipe.manifest.get("host_oid") or release.host(id), None) if library else None,
        attribution=release.credits(id),
        provenance=recipe.provenance,
        manifest=recipe.manifest or None,
        other_records=[record for record in recipe.report if record not in logged],
        sources_known=recipe.complete,
        regions="changed nodes" if named is None else "masks.json",
        checks=check_states(chain, recipe.checks, warnings),
        warnings=warnings,
        agreement=agreement,
    )
    parts = _state_parts(release, library, chain, recipe)
    return Converted(replace(chain, details=_text(asdict(details))), parts, renders)


def _is_picture_data(name: str) -> bool:
    return name == "masks.json" or name.endswith(".png")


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


def _state_parts(release: Release, library: PartLibrary | None, chain: Chain, recipe: Recipe) -> list[Part]:
    """Each distinct node as the states have it, labelled after what was last put in its slot."""
    parts: dict[str, Part] = {}
    labels: dict[str, Json] = {}
    for change in chain.log:
        if change.part is None:
            continue
        if library and (link := recipe.link(change.turn, change.slot)):
            labels[change.slot] = {"source": link.source, "caption": library.caption(link.source, link.part)}
        elif change.op in ("add", "replace"):
            labels[change.slot] = {} if change.turn else {"source": chain.host}
        # A node that is a library part as it stands is stored as that.
        if change.part not in parts and change.part != change.source_part:
            known = labels[change.slot]
            credit = release.credit(known["source"]) if known else {}
            known = known | {"author": credit.get("author"), "license": credit.get("license") or chain.license}
            parts[change.part] = Part.of(chain.load_part(change.part), kind="derived", name=change.slot, **known)
    return list(parts.values())


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
