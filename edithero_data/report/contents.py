"""Everything that a report is about: comparable results, the baselines beside them, and their dataset."""

from dataclasses import dataclass, field
from functools import cached_property

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.dataset.reader import Dataset, load
from edithero_data.report.comparison import cautions
from edithero_data.report.entries import (
    REFERENCE_NAMES,
    BoardEntry,
    Results,
    comparable_groups,
    differences,
    load_entries,
    recorded_reference,
)
from edithero_data.scoring.keys import BASELINES

QUICK_TURNS = 400  # up to here, scoring the baselines in full takes only seconds


@dataclass
class Contents:
    entries: list[BoardEntry]  # as given and comparable, in ranked order; their rows match one for one
    others: list[list[BoardEntry]]  # groups that cannot be compared with them
    dataset: Dataset | None
    notices: list[str]
    scored: list[BoardEntry] = field(default_factory=list)  # baselines scored for this report

    @property
    def methods(self) -> list[BoardEntry]:
        return [entry for entry in self.entries if entry.reference is None]

    @cached_property
    def shown(self) -> list[BoardEntry]:
        """The methods, then the no-op and the oracle."""
        return [*self.methods, *references(self.entries[0], [*self.entries, *self.scored])]

    def defines(self, key: str) -> bool:
        """Whether any result has a value for this score."""
        return any(e.mean(key).value is not None or e.strict(key).value is not None for e in self.entries)

    def holds(self, chain_id: str) -> bool:
        """Whether the dataset has this chain just as it was scored."""
        scored = self.entries[0].summary["chains"][chain_id]
        return self.dataset is not None and chain_id in self.dataset and self.dataset.listing(chain_id).hash == scored

    @cached_property
    def reset_pairs(self) -> list[tuple[BoardEntry, BoardEntry]]:
        """Each method's self-rollout with its reset run. Their names match, apart from the word "reset"."""

        def identity(entry: BoardEntry) -> tuple[str, set[str]]:
            name = entry.result.name.lower().replace("reset", "").replace("self-rollout", "").strip(" _-+()")
            return name, set(entry.track.split("+")) - {"reset", "self-rollout"}

        resets = [entry for entry in self.methods if entry.summary["settings"]["reset"]]
        return [(a, b) for a in self.methods if a not in resets for b in resets if identity(a) == identity(b)]


def references(like: BoardEntry, available: list[BoardEntry]) -> list[BoardEntry]:
    """The no-op and the oracle under the rules of `like`: full results if there are any, else voxel scores alone."""
    # Under reset the no-op returns the true previous state, so it scores differently.
    fitting = [e for e in available if e.reference == "oracle" or not like.summary["settings"]["reset"]]
    return [
        next((e for e in fitting if e.reference == name), None) or recorded_reference(like, name) for name in BASELINES
    ]


def load_contents(
    results: Results, data: PathLike | Dataset | None, baselines: bool | None, workers: int | None = None
) -> Contents:
    """`data` defaults to the dataset that the results name. `baselines` is as for `write_report`."""
    entries, *others = comparable_groups(load_entries(results))
    origins = (group[0].summary["dataset"]["notice"] for group in (entries, *others))
    notices = [*dict.fromkeys(filter(None, origins)), *(text for entry in entries for text in cautions(entry))]
    for group in others:
        reasons = next(found for entry in entries for other in group if (found := differences(other, entry)))
        names = ", ".join(entry.name for entry in group)
        notices.append(f"{names} cannot be compared with the rest, and gets only a leaderboard: {'; '.join(reasons)}.")
    contents = Contents(entries, others, find_dataset(entries, data), notices)
    whole = all(map(contents.holds, entries[0].summary["chains"]))
    if baselines and not whole:
        raise EditHeroError("Scoring the baselines needs the dataset that these results used. Name it with --data.")
    if baselines or (baselines is None and whole and len(entries[0].result.turns) <= QUICK_TURNS):
        contents.scored = _score_baselines(contents, not baselines, workers)
    return contents


def find_dataset(entries: list[BoardEntry], data: PathLike | Dataset | None) -> Dataset | None:
    """`data`, or else the dataset that the results name, if it is still there."""
    if data is not None:
        return load(data)
    places = ((entry.summary["dataset"]["location"], entry.summary["dataset"]["revision"]) for entry in entries)
    for location, revision in dict.fromkeys(places):
        try:
            return load(location, revision=revision)
        except (EditHeroError, OSError):
            continue  # scores need no dataset; whatever does says that it is missing
    return None


def _score_baselines(contents: Contents, quick: bool, workers: int | None) -> list[BoardEntry]:
    from edithero_data.scoring.api import score_baseline
    from edithero_data.scoring.settings import METRICS, Settings

    assert contents.dataset is not None
    fullest = max(contents.entries, key=lambda entry: METRICS.index(entry.summary["settings"]["metrics"])).summary
    settings = {name: fullest["settings"][name] for name in ("metrics", "renderer", "hdri", "lpips", "dino")}
    if quick and settings["metrics"] != "geometry":  # no perceptual model, and no slow renderer
        settings = {"metrics": "image" if settings["renderer"] == Settings.renderer else "geometry"}
    settings |= {"data": contents.dataset, "chains": list(fullest["chains"]), "workers": workers}
    scored = [
        BoardEntry(title, score_baseline(name, **settings), name)
        for name, title in REFERENCE_NAMES.items()
        if not any(entry.reference == name for entry in contents.entries)
    ]
    # Results from another version of the package may have another protocol or renderer.
    return [entry for entry in scored if not any(differences(entry, other) for other in contents.entries)]
