"""Everything that a report is about: its results in comparable sets, the baselines beside them, and their dataset."""

import logging
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.dataset.reader import Dataset, load
from edithero_data.report.entries import (
    MAIN_TRACK,
    REFERENCE_NAMES,
    BoardEntry,
    Results,
    cautions,
    differences,
    load_entries,
)
from edithero_data.report.packs.verifying import check_pack
from edithero_data.scoring.api import score_baseline
from edithero_data.scoring.protocol import PROTOCOL
from edithero_data.scoring.results.result import Result
from edithero_data.scoring.settings import METRICS, Settings

log = logging.getLogger(__name__)

QUICK_TURNS = 400  # up to here, scoring a baseline or a pack takes only seconds


@dataclass
class Contents:
    given: list[BoardEntry]  # all of them, as the user ordered them
    entries: list[BoardEntry]  # the main set, in ranked order; their rows match one for one
    others: list[list[BoardEntry]]  # sets that cannot be compared with it
    dataset: Dataset | None
    scored: list[BoardEntry] = field(default_factory=list)  # baselines scored for this report

    @property
    def methods(self) -> list[BoardEntry]:
        return [entry for entry in self.entries if entry.reference is None]

    @cached_property
    def shown(self) -> list[BoardEntry]:
        """The methods, then the baselines."""
        return [*self.methods, *references(self.entries[0], [*self.entries, *self.scored])]

    @property
    def key(self) -> str:
        """The score that ranks the first board."""
        return self.entries[0].deciding_key

    @property
    def origin_notice(self) -> str:
        return self.entries[0].summary["dataset"]["notice"] or ""

    @property
    def reasons_apart(self) -> list[str]:
        """A sentence for each of the other sets."""
        found = []
        for group in self.others:
            names = ", ".join(entry.name for entry in group)
            if group[0].verified is False:
                found.append(f"The packs of {names} failed verification; `edithero verify` names the differences.")
            else:
                reasons = next(filter(None, (differences(a, b) for a in group for b in self.entries)))
                found.append(f"The results of {names} cannot be compared with the rest: {'; '.join(reasons)}.")
        return found

    @property
    def notices(self) -> list[str]:
        groups = (self.entries, *self.others)
        origins = [group[0].summary["dataset"]["notice"] for group in groups]
        found = [*dict.fromkeys(filter(None, origins)), *(text for entry in self.entries for text in cautions(entry))]
        found += [f"{reason} They are listed apart, without plots or pictures." for reason in self.reasons_apart]
        if older := [entry for group in groups for entry in group if entry.protocol != PROTOCOL.id]:
            found.append(
                f"Results of {older[0].protocol} keep that protocol's scores. Score them again for {PROTOCOL.id}."
            )
        return found

    def defines(self, name: str) -> bool:
        """Whether any result has a value in this column."""
        return any(entry.has(name) for entry in self.entries)

    def holds(self, chain_id: str) -> bool:
        """Whether the dataset has this chain just as it was scored."""
        return holds(self.dataset, self.entries[0], chain_id)

    @cached_property
    def reset_pairs(self) -> list[tuple[BoardEntry, BoardEntry]]:
        """Each method's self-rollout with its reset run. Their names match, apart from the word "reset"."""

        def identity(entry: BoardEntry) -> tuple[str, set[str]]:
            name = entry.name.lower().replace("reset", "").replace("self-rollout", "")
            return "".join(filter(str.isalnum, name)), set(entry.track.split("+")) - {"reset", "self-rollout"}

        resets = [entry for entry in self.methods if entry.summary["settings"]["reset"]]
        return [(a, b) for a in self.methods if a not in resets for b in resets if identity(a) == identity(b)]


def holds(dataset: Dataset | None, entry: BoardEntry, chain_id: str) -> bool:
    scored = entry.summary["chains"].get(chain_id)
    return dataset is not None and chain_id in dataset and dataset.listing(chain_id).hash == scored


def references(like: BoardEntry, available: list[BoardEntry]) -> list[BoardEntry]:
    """The baselines under the rules of `like`: full results where there are any, else what `like` recorded of them."""
    # Under reset the no-op returns the true previous state, so it scores differently.
    fitting = [e for e in available if e.reference != "noop" or not like.summary["settings"]["reset"]]
    found = []
    for name in REFERENCE_NAMES:
        given = [e for e in fitting if e.reference == name]
        full = [e for e in given if e.has(f"strict_{like.deciding_key}")]
        found += (full or given)[:1] if name == "remesh" else full[:1] or [recorded_reference(like, name)]
    return found


def recorded_reference(entry: BoardEntry, baseline: str) -> BoardEntry:
    """The scores of the no-op or the oracle that every result records beside its own."""
    turns = entry.result.turns
    columns = {"host": turns["host"], "status": pa.array(["delivered"] * len(turns))}
    for name in turns.column_names:
        if name.startswith(f"{baseline}_"):
            key, values = name.removeprefix(f"{baseline}_"), entry.values(name)[0]
            columns[key] = pa.array(values)
            columns[f"strict_{key}"] = pa.array(np.where(np.isnan(entry.values(f"oracle_{key}")[0]), np.nan, values))
    result = Result(pa.table(columns), {**entry.summary, "run": None, "seed": None, "frame_warning": None})
    return BoardEntry(REFERENCE_NAMES[baseline], (result,), baseline)


def load_contents(
    results: Results,
    data: PathLike | Dataset | None,
    baselines: bool | None,
    verify: bool | None = False,
    workers: int | None = None,
) -> Contents:
    """`data` defaults to the dataset that the results name. The rest are as for `write_report`."""
    given = load_entries(results)
    dataset = find_dataset(comparable_groups(given)[0] + given, data)
    for entry in given:
        _verify_packs(entry, dataset, verify, workers)
    entries, *others = comparable_groups(given)  # a pack that has just failed stands apart
    contents = Contents(given, entries, others, dataset)
    whole = all(map(contents.holds, entries[0].summary["chains"]))
    if baselines and not whole:
        raise EditHeroError("Scoring the baselines needs the dataset that these results used. Name it with --data.")
    wanted = baselines or (baselines is None and whole and len(entries[0].result.turns) <= QUICK_TURNS)
    if wanted and entries[0].protocol == PROTOCOL.id:
        contents.scored = _score_baselines(contents, not baselines, workers)
    return contents


def comparable_groups(entries: list[BoardEntry]) -> list[list[BoardEntry]]:
    """Sets that can be compared, each in ranked order. The first has methods, the newest protocol and most chains."""
    groups: list[list[BoardEntry]] = []

    def fits(entry: BoardEntry, other: BoardEntry) -> bool:
        return (entry.verified is False) == (other.verified is False) and not differences(entry, other)

    for entry in sorted(entries, key=lambda entry: (entry.reference is not None, -entry.standing)):
        home = next((group for group in groups if all(fits(entry, other) for other in group)), None)
        if home is None:
            groups.append([entry])
        else:
            home.append(entry)
    for group in groups:
        group.sort(key=lambda e: (e.reference or "", e.track != MAIN_TRACK, e.track, e.deciding_key != "overall"))

    def importance(group: list[BoardEntry]) -> tuple[object, ...]:
        first, methods = group[0], sum(entry.reference is None for entry in group)
        return first.verified is not False, methods > 0, first.protocol, len(first.summary["chains"]), methods

    return sorted(groups, key=importance, reverse=True)


def find_dataset(entries: list[BoardEntry], data: PathLike | Dataset | None) -> Dataset | None:
    """`data`, or else the dataset that the results name, if it is still there."""
    if data is not None:
        return load(data)
    # A pack is someone else's file, so it does not get to choose what is downloaded.
    records = [entry.summary["dataset"] for entry in entries if not entry.packs]
    for location, revision in dict.fromkeys([*((r["location"], r["revision"]) for r in records), ("edithero", None)]):
        try:
            return load(location, revision=revision)
        except (EditHeroError, OSError):
            continue  # scores need no dataset; whatever does says that it is missing
    return None


def _is_quick(result: Result) -> bool:
    settings = result.summary["settings"]
    return (
        len(result.turns) <= QUICK_TURNS
        and settings["metrics"] in ("geometry", "image")
        and settings["renderer"] == Settings.renderer
    )


def _verify_packs(entry: BoardEntry, dataset: Dataset | None, verify: bool | None, workers: int | None) -> None:
    for pack in entry.packs:
        if verify is False or (verify is None and (pack.verified is not None or not _is_quick(pack.result))):
            continue
        try:
            if dataset is None:
                raise EditHeroError(f"Verifying {pack.path} needs its dataset. Name it with --data.")
            check_pack(pack, dataset, workers=workers)
        except EditHeroError as error:
            if verify:
                raise
            log.warning("%s", error)


def _score_baselines(contents: Contents, quick: bool, workers: int | None) -> list[BoardEntry]:
    """A quick job has no perceptual model, no slow renderer, and no `remesh`."""
    fullest = max(contents.entries, key=lambda entry: METRICS.index(entry.summary["settings"]["metrics"])).summary
    settings: dict = {
        name: dict(fullest["settings"])[name] for name in ("metrics", "renderer", "hdri", "lpips", "dino")
    }
    if quick and settings["metrics"] != "geometry":
        settings = {"metrics": "image" if settings["renderer"] == Settings.renderer else "geometry"}
    settings |= {"data": contents.dataset, "chains": list(fullest["chains"]), "workers": workers}
    scored = [
        BoardEntry(title, (score_baseline(name, **settings),), name)
        for name, title in REFERENCE_NAMES.items()
        if not (quick and name == "remesh") and not any(entry.reference == name for entry in contents.entries)
    ]
    # Results from another version of the package may have another renderer.
    return [entry for entry in scored if not any(differences(entry, other) for other in contents.entries)]
