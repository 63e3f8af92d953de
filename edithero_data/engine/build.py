"""Builds a dataset of checked edit chains from a folder of models."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import xxhash

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import map_jobs, worker_count
from edithero_data.dataset.reader import Dataset, family_letter
from edithero_data.dataset.splits import KnownShapes
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.ingest.index import list_models
from edithero_data.engine.ingest.library import SourceModel, assign_splits
from edithero_data.engine.jobs import Attempt, AttemptResult, BuildContext, build_chain, crashed_model, read_model
from edithero_data.engine.language.embedding import choose_retrieval, embed
from edithero_data.engine.materials import FINISHES, Finish
from edithero_data.engine.plan import Credit, Plan
from edithero_data.engine.planning.planner import RECIPES
from edithero_data.engine.vision import Vision
from edithero_data.mesh.files import read_limited

log = logging.getLogger(__name__)

SPLITS = ("test", "train", "both")
TURNS = (3, 30)
CHAINS_PER_HOST = 3  # by default
ROUNDS = 4  # how many chains of one recipe a host may get


@dataclass
class BuildSummary:
    """What a build made, and what it left out."""

    dataset: Dataset = field(init=False)
    chains: int = 0
    edits: int = 0
    hosts: int = 0
    families: Counter[str] = field(default_factory=Counter)
    skipped: dict[str, str] = field(default_factory=dict)  # models, with the reasons
    rejections: Counter[str] = field(default_factory=Counter)  # candidate edits, by the check that they failed
    shortfall: str | None = None  # why there are fewer chains than were asked for

    def __str__(self) -> str:
        families = ", ".join(f"{letter} {count}" for letter, count in sorted(self.families.items()))
        chains, hosts = (f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in ((self.chains, "chain"), (self.hosts, "host")))
        lines = [f"Built {chains} with {self.edits:,} edits on {hosts} ({families})."]
        if self.shortfall:
            lines.append(self.shortfall)
        if self.skipped:
            lines.append(f"Skipped {len(self.skipped)} of the models (those that are not hosts still serve as props):")
        for reason in dict.fromkeys(self.skipped.values()):
            files = [file for file, own in self.skipped.items() if own == reason]
            more = f" and {len(files) - 5} more" if len(files) > 5 else ""
            lines.append(f"  {', '.join(files[:5])}{more}: {reason}")
        if self.rejections:
            lines += ["Candidate edits rejected:", *(f"  {n:6,}  {r}" for r, n in self.rejections.most_common())]
        return "\n".join(lines)


def build(
    models: PathLike,
    out: PathLike,
    *,
    chains: int | None = None,
    seed: int = 0,
    split: str = "test",
    families: str | Iterable[str] = (),
    turns: tuple[int, int] = TURNS,
    index: PathLike | None = None,
    retrieval: str = "auto",
    finishes: Sequence[Finish] | None = None,
    vision: Vision | None = None,
    renders: bool = True,
    origin: str = "built",
    workers: int | None = None,
    ray: str | None = None,
) -> BuildSummary:
    """Build chains from the models under a folder, into a new dataset or one that was built from the same models.

    The result depends on the models, the seed and these options, but not on `workers`. A build that was stopped
    resumes when it is run again.

    Args:
        models: The folder of models.
        out: The dataset folder to make or extend.
        chains: How many chains; three per host by default. With `split="both"` it counts the test chains, and the
            other splits get chains in proportion.
        seed: The same seed gives the same chains.
        split: Which split to build: "test", "train" or "both".
        families: Letters or names of the families to build; all by default.
        turns: The least and the most turns in a chain.
        index: A table about the models; by default `index.csv` in their folder, if there is one.
        retrieval: How captions are matched: "minilm", "words", or "auto" for MiniLM if it is installed.
        finishes: What to retexture with, in place of the built-in finishes.
        vision: A chat model that names parts and screens candidates.
        renders: Whether to store four views of every state.
        origin: The origin that the dataset records.
        workers: How many processes; one per core by default.
        ray: The address of a Ray cluster to work on.

    Returns:
        The dataset, with counts of what was built, skipped and rejected.

    Example:
        >>> summary = edithero_data.build("my_models", "mine", chains=200)
        >>> summary.dataset.ids()
    """
    check_choice("split", split, SPLITS)
    if not TURNS[0] <= turns[0] <= turns[1] <= TURNS[1]:
        raise EditHeroError(f"Chains have {TURNS[0]} to {TURNS[1]} turns, so {turns[0]} to {turns[1]} cannot be built.")
    if chains is not None and chains < 1:
        raise EditHeroError(f"The number of chains must be at least 1, not {chains}.")
    letters = {family_letter(name) for name in ([families] if isinstance(families, str) else families)}
    recipes = [recipe for recipe in RECIPES if not letters or recipe[0] in letters]
    folder, retrieval = Path(models).expanduser().resolve(), choose_retrieval(retrieval)
    entries = list_models(folder, None if index is None else Path(index))
    finishes = tuple(finishes or FINISHES.values())
    source = fingerprint(entries, [_digest(folder / entry.file) for entry in entries], vision)
    method = fingerprint(source, turns, retrieval, [(finish.name, finish.image(0).digest) for finish in finishes])
    writer = DatasetWriter(out, origin, job=[method, seed, split, recipes, chains, renders])
    _check_extends(writer, source, method, seed)
    context = BuildContext(writer, folder, finishes, vision, renders)
    pool: dict[str, Any] = {"workers": worker_count(workers), "ray": ray}

    read = map_jobs(
        partial(read_model, context), entries, processes=True, label="Reading models", on_crash=crashed_model, **pool
    )
    found = [model for _, model in sorted(read, key=lambda pair: pair[0])]
    summary = BuildSummary(skipped={model.entry.file: model.skipped for model in found if model.skipped})
    splits = assign_splits(found)
    rate: float = CHAINS_PER_HOST
    for name in SPLITS[:2] if split == "both" else (split,):
        members = [model for model, own in zip(found, splits) if own == name]
        _save_catalogue(context, name, members, retrieval)
        hosts = _plans([model for model in members if model.slots], name)
        wanted = round(rate * len(hosts))
        if chains is not None and (name, split) != ("train", "both"):
            wanted, rate = chains, chains / max(len(hosts), 1)
        made = _make_chains(context, _rounds(hosts, recipes, turns, seed), wanted, summary, pool)
        if made < (wanted if chains is not None else 1):
            others = sum(bool(model.slots) for model in found) - len(hosts)
            summary.shortfall = _shortfall(made, wanted, name, len(hosts), others, turns[0])
    if not summary.chains:
        writer.discard()
        skipped = "".join(f" {file}: {reason}." for file, reason in list(summary.skipped.items())[:3])
        raise EditHeroError(f"No chain can be built from {folder}. {summary.shortfall}{skipped}")
    report = {key: value for key, value in vars(summary).items() if key != "dataset"}
    summary.dataset = writer.commit({"models": source, f"seed {seed}": method, f"build {split} {seed}": report})
    return summary


def _digest(path: Path) -> str | None:
    try:
        return xxhash.xxh3_128_hexdigest(read_limited(path))
    except (OSError, EditHeroError):
        return None  # reading it as a model gives the reason


def _check_extends(writer: DatasetWriter, source: str, method: str, seed: int) -> None:
    """Refuse now what the commit would refuse after all the work."""
    existing = writer.existing()
    notes = {} if existing is None else existing.manifest["notes"]
    if notes.get("models", source) != source:
        raise EditHeroError(f"{writer.folder} was built from other models or another index. Choose a new --out folder.")
    if notes.get(f"seed {seed}", method) != method:
        raise EditHeroError(
            f"{writer.folder} has chains from seed {seed} with other options. Use another seed or folder."
        )


def _save_catalogue(context: BuildContext, split: str, models: list[SourceModel], retrieval: str) -> None:
    # Where a host holds a copy of a captioned prop, the prop has the better name.
    captioned = KnownShapes(i.shape for m in models if m.entry.caption for i in m.items if i.owner is None and i.usable)
    items = [
        replace(item, usable=False) if item.owner and item.shape in captioned else item
        for model in models
        for item in model.items
    ]
    hosts = [model for model in models if model.slots]
    about = [" ".join([m.entry.caption or m.label.phrase, m.entry.category or ""]).strip() for m in hosts]
    vectors = embed([*(item.caption for item in items), *about], retrieval)
    context.save(split, items, [model.entry.file for model in hosts], vectors)


def _plans(models: list[SourceModel], split: str) -> list[Plan]:
    """Each host's empty plan. Files whose names differ only in case, punctuation or suffix get a mark each."""
    counts = Counter(model.name.lower() for model in models)
    plans = []
    for model in models:
        entry = model.entry
        name = model.name if counts[model.name.lower()] == 1 else f"{model.name}_{fingerprint(entry.file)[:6]}"
        credit = Credit(entry.file, entry.author, entry.license, entry.category)
        plans.append(Plan(name, entry.file, "", split, model.label, credit, model.front, model.slots))
    return plans


def _rounds(hosts: list[Plan], recipes: list[str], turns: tuple[int, int], seed: int) -> list[list[Attempt]]:
    """Every chain that might be tried, in an order that spreads any first few over hosts and families."""
    hosts = sorted(hosts, key=lambda plan: random.Random(f"{seed} {plan.host}").random())
    rounds = []
    for round_ in range(ROUNDS):
        jobs = []
        for shift in range(len(recipes)):
            for number, plan in enumerate(hosts):
                recipe = recipes[(number + shift) % len(recipes)]
                if round_ and recipe == "A-assembly":
                    continue
                kind = "_assembly" if recipe == "A-assembly" else ""
                repeat = f"-{round_ + 1}" if round_ else ""
                id = f"{recipe[0]}/{plan.id}{kind}_s{seed}{repeat}"
                length = _length(id, recipe, plan, turns)
                jobs.append(Attempt(replace(plan, id=id, family=recipe[0]), recipe, length, turns[0]))
        rounds.append(jobs)
    return rounds


def _length(id: str, recipe: str, plan: Plan, turns: tuple[int, int]) -> int:
    """Most chains are short, as in the official set. Some mixed ones, on hosts with much to edit, aim for the most."""
    rng = random.Random(f"length {id}")
    roomy = plan.label.kind in ("ground", "table", "cabinet", "kitchen")
    odds = {
        "G": 0.25 * roomy,
        "X": 0.4 if roomy else 0.1 * (plan.label.kind in ("car", "wagon", "boat", "person")),
    }.get(recipe, 0)
    if recipe == "A-assembly" or rng.random() < odds:
        return turns[1]
    return min(turns[0] + int(rng.triangular(0, 10, 3)), turns[1])


def _make_chains(
    context: BuildContext, rounds: list[list[Attempt]], wanted: int, summary: BuildSummary, pool: dict
) -> int:
    """The first `wanted` jobs that succeed. No wave is larger than what is missing, so timing decides nothing."""
    made: list[tuple[Attempt, AttemptResult]] = []
    for jobs in rounds:
        while jobs and len(made) < wanted:
            earlier = defaultdict(set)
            for job, outcome in made:
                earlier[job.plan.host].add(outcome.digest)
            count = wanted - len(made)
            wave, jobs = [replace(job, seen=frozenset(earlier[job.plan.host])) for job in jobs[:count]], jobs[count:]
            label = f"Trying chains ({count} to find)"
            outcomes = dict(
                map_jobs(partial(build_chain, context), wave, processes=len(wave) > 24, label=label, **pool)
            )
            for number, job in enumerate(wave):
                summary.rejections += Counter(outcomes[number].rejections)
                if outcomes[number].turns:
                    made.append((job, outcomes[number]))
    summary.chains += len(made)
    summary.edits += sum(outcome.turns for _, outcome in made)
    summary.hosts += len({job.plan.host for job, _ in made})
    summary.families.update(job.plan.family for job, _ in made)
    return len(made)


def _shortfall(made: int, wanted: int, split: str, hosts: int, others: int, shortest: int) -> str:
    if not hosts:
        elsewhere = f"; {others} belong to the other split" if others else ": none splits into parts that can be named"
        return f"No model is a {split} host{elsewhere}."
    return (
        f"{made} of the {wanted} {split} chains are possible: {hosts} of the models are {split} hosts, each is "
        f"tried {ROUNDS} times per family, and the other tries repeated a chain or found fewer than {shortest} edits "
        "that pass the checks. Add models, or build again with another seed."
    )
