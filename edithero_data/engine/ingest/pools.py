"""Decides which models each split's chains may draw on. The seed plays no part."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.splits import SHAPE_TOLERANCE
from edithero_data.engine.ingest.cutting import groups
from edithero_data.engine.ingest.held_out import HeldOut, LoadPart
from edithero_data.engine.ingest.library import SourceModel

KEPT_FOR_TRAIN = 0.25  # of each kind of model, which test chains leave alone
VALIDATION_SHARE = 0.1  # of the hosts outside test
FEWEST_FOR_VALIDATION = 4  # with fewer hosts than this, all are needed for train
Drawn = Mapping[str, Collection[str]]  # for each split, the files that its chains draw on already


def models_for_test(models: Sequence[SourceModel], drawn: Drawn, load_part: LoadPart) -> list[SourceModel]:
    """About three quarters of each kind. Models that share a part, up to pose and material, go together."""
    trained = {*drawn["train"], *drawn["validation"]}
    known = HeldOut.of_models([model for model in models if model.entry.file in trained], load_part)
    room = {stratum: KEPT_FOR_TRAIN * count for stratum, count in Counter(map(_stratum, models)).items()}
    chosen = set(drawn["test"])
    for group in _families(models):
        pins = {model.entry.split for model in group}
        needs = Counter(map(_stratum, group))
        fits = all(room[stratum] >= count for stratum, count in needs.items())
        if pins - {"test", None} or ("test" not in pins and fits) or any(known.recognises(m, load_part) for m in group):
            room |= {stratum: room[stratum] - count for stratum, count in needs.items()}
        else:
            chosen.update(model.entry.file for model in group)
    return [model for model in models if model.entry.file in chosen]


def models_for_training(models: Sequence[SourceModel], drawn: Drawn, load_part: LoadPart) -> list[SourceModel]:
    """Every model that is like none that test chains draw on, or that the index keeps for them."""
    _families(models)
    tested = [model for model in models if model.entry.file in drawn["test"] or model.entry.split == "test"]
    # A dataset holds out every object that has the very same part, and so whatever is like that object's parts too.
    parts = {item.id for model in tested for item in model.items}
    held = HeldOut.of_models([model for model in models if any(item.id in parts for item in model.items)], load_part)
    return [model for model in models if not held.recognises(model, load_part)]


def validation_hosts(models: Sequence[SourceModel], hosted: Drawn, load_part: LoadPart) -> list[SourceModel]:
    """Those that the index names, or else a tenth of the hosts. Copies and recolourings of one host go together.

    `hosted` has the hosts of each split's chains so far.
    """
    hosts = sorted((model for model in models if model.slots), key=_lot)
    taken = {m.entry.file for m in hosts if m.entry.split == "train" or m.entry.file in hosted["train"]}
    pinned = [m for m in hosts if m.entry.split == "validation" or m.entry.file in hosted["validation"]]
    wanted = math.ceil(VALIDATION_SHARE * len(hosts)) if len(hosts) >= FEWEST_FOR_VALIDATION else 0
    if any(model.entry.split == "validation" for model in hosts):
        wanted = 0
    chosen: set[str] = set()
    for host in (*pinned, *hosts):
        if host.entry.file not in chosen and (host in pinned or len(chosen) < wanted):
            known = HeldOut.of_models([host], load_part, parts=False)
            alike = {model.entry.file for model in hosts if known.recognises(model, load_part)}
            if host in pinned or (alike.isdisjoint(taken) and len(alike) <= wanted):
                chosen |= alike - taken
    return [model for model in models if model.entry.file in chosen]


def _lot(model: SourceModel) -> bytes:
    return hashlib.sha256(model.entry.file.encode()).digest()


def _stratum(model: SourceModel) -> tuple[bool, str]:
    return bool(model.slots), model.label.kind


def _families(models: Sequence[SourceModel]) -> list[list[SourceModel]]:
    """Models that share parts, directly or through others. An index must not put one family on both sides of test."""
    by_count = defaultdict(set)
    for number, model in enumerate(models):
        for shape in [model.shape, *(item.shape for item in model.items)] if model.items else []:
            by_count[shape[0]].add((*shape[1:], number))
    pairs = []
    for rows in by_count.values():
        table = np.array(sorted(rows))
        close = KDTree(table[:, :-1]).query_pairs(1.01 * SHAPE_TOLERANCE, p=np.inf, output_type="ndarray")
        pairs += table[close, -1].astype(int).tolist()
    families = defaultdict(list)
    for model, number in zip(models, groups(len(models), np.array(pairs))):
        families[number].append(model)
    for family in families.values():
        pins = {model.entry.split: model.entry.file for model in family}
        if "test" in pins and (other := next((split for split in pins if split not in ("test", None)), None)):
            raise EditHeroError(
                f"The index puts {pins['test']} in test and {pins[other]} in {other}, but they share a part, directly "
                "or through other models. Put them in the same split."
            )
    return sorted(families.values(), key=lambda family: _lot(family[0]))
