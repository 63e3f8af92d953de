"""The steps of a build: read the models, set aside what is held out, and make each split's chains."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import read_record, write_json
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import map_jobs
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.splits import KnownShapes
from edithero_data.dataset.storage.schema import SPLITS
from edithero_data.engine import jobs
from edithero_data.engine.ingest import pools
from edithero_data.engine.ingest.held_out import SKINS, HeldOut
from edithero_data.engine.ingest.library import SourceModel, empty_plans
from edithero_data.engine.ingest.sources import ModelSource
from edithero_data.engine.jobs import Attempt, AttemptResult, BuildContext
from edithero_data.engine.language.embedding import embed
from edithero_data.engine.plan import Plan
from edithero_data.engine.schedule import Schedule
from edithero_data.engine.summary import BuildSummary

CHAINS_PER_HOST = 3  # by default
ANSWERS = "answers.json"  # in the dataset's folder: what vision models said, by question
Job = TypeVar("Job")
Done = TypeVar("Done")


@dataclass(frozen=True)
class Exclusion:
    """A dataset whose models a build must not use."""

    dataset: Dataset
    splits: tuple[str, ...] = SPLITS  # those of its chains that count
    from_test: bool = True  # false if only train and validation chains must avoid it


@dataclass(frozen=True)
class Order:
    """What a build is asked for."""

    splits: tuple[str, ...]  # `chains` counts the first
    chains: int | None
    recipes: tuple[str, ...]
    turns: tuple[int, int]
    seed: int
    retrieval: str
    exclusions: tuple[Exclusion, ...] = ()
    answers: Dataset | None = None  # another build's, to use again
    workers: int | None = None
    ray: str | None = None
    test_plans: Callable[[Sequence[SourceModel]], list[Plan]] | None = None  # finished plans, in place of new ones


class Builder:
    """One run, inside the writer's lock."""

    def __init__(self, context: BuildContext, order: Order, sources: Sequence[ModelSource]) -> None:
        self.context, self.order, self.sources = context, order, sources
        self.existing = context.writer.existing()
        self.notes: Mapping[str, Any] = {} if self.existing is None else self.existing.manifest["notes"]
        self.summary = BuildSummary()
        self.answers: dict[str, str] = {}  # those that this build used
        self.failures: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by family
        self.drawn: dict[str, set[str]] = {split: set() for split in SPLITS}  # the files that each split's chains use
        self.hosted: dict[str, set[str]] = {split: set() for split in SPLITS}
        self.models: list[SourceModel] = []

    def run(self, identity: str, method: str) -> BuildSummary:
        """`identity` stands for the models, and `method` for the options that one seed must keep."""
        folder, seed = self.context.writer.folder, self.order.seed
        if self.notes.get("models", identity) != identity:
            raise EditHeroError(f"{folder} was built from other models or another index. Choose a new --out folder.")
        if self.notes.get(f"seed {seed}", method) != method:
            raise EditHeroError(f"{folder} has chains from seed {seed} with other options. Use another seed or folder.")
        if changed := self._changed(self.notes.get("side files", {})):
            raise EditHeroError(f"{folder} was built before {changed} changed. Choose a new --out folder.")
        self._read_models()
        self._recall_chains()
        self._make_splits()
        summary = self.summary
        if not summary.chains:
            self.context.writer.discard()
            reasons = {**summary.excluded, **summary.skipped}
            left_out = "".join(f" {file}: {reason}." for file, reason in list(reasons.items())[:3])
            empty = "".join(f" Family {letter}: {why}." for letter, why in list(self._empty_families().items())[:2])
            raise EditHeroError(f"No chain can be built. {summary.shortfall}{empty}{left_out}")
        summary.empty_families = self._empty_families()
        summary.dataset = self._commit(identity, method)
        return summary

    def _commit(self, identity: str, method: str) -> Dataset:
        if self.answers:
            write_json(
                self.context.writer.folder / ANSWERS, dict(sorted((_answers_of(self.existing) | self.answers).items()))
            )
        report = {key: value for key, value in vars(self.summary).items() if key not in ("looking_seconds", "excluded")}
        asked = "both" if self.order.splits == ("test", "train", "validation") else self.order.splits[0]
        return self.context.writer.commit(
            {
                "models": identity,
                "side files": {file: digest for model in self.models for file, digest in model.side_files.items()},
                SKINS: {model.entry.file: model.wiring for model in self.models if model.skinned and model.wiring},
                "excluded": self.summary.excluded,
                f"seed {self.order.seed}": method,
                f"build {asked} {self.order.seed}": report,
            }
        )

    def _changed(self, side_files: Mapping[str, str | None]) -> str | None:
        return next((file for file, old in side_files.items() if self.context.models.file_digest(file) != old), None)

    def _read_models(self) -> None:
        """What a stopped build staged is used again, unless something that it rests on has changed since."""
        writer = self.context.writer
        datasets = [self.existing, self.order.answers, *(exclusion.dataset for exclusion in self.order.exclusions)]
        basis = fingerprint([None if dataset is None else dataset.manifest["files"] for dataset in datasets])
        if self.context.once("basis", str, lambda: basis) != basis:
            writer.discard()
        for _ in range(2):
            self.context.once("basis", str, lambda: basis)
            self.context = self.context.with_answers(_answers_of(self.order.answers) | _answers_of(self.existing))
            work = partial(jobs.read_model, self.context)
            foreign = writer.origin != "starter"  # processes survive a crash, but each would compile the same kernels
            self.models = self._map(work, self.sources, "Reading models", foreign, on_crash=jobs.crashed_model)
            if not any(self._changed(model.side_files) for model in self.models):
                break
            writer.discard()
        else:
            raise EditHeroError("A model's side files are changing while they are read. Rerun when they are saved.")
        self.summary.skipped = {model.entry.file: model.skipped for model in self.models if model.skipped}
        for model in self.models:
            self.answers |= model.answers
            self.summary.looking_seconds += model.looking_seconds

    def _recall_chains(self) -> None:
        """Note what the chains that the folder has already draw on."""
        if self.existing is None:
            return
        index = self.existing.parts.index
        sources = dict(zip(index["id"].to_pylist(), index["sources"].to_pylist()))
        for chain in map(self.existing.__getitem__, self.existing.ids(None)):
            self.hosted[chain.split].add(chain.host)
            self.drawn[chain.split].update(s for change in chain.log if change.part for s in sources[change.part][:1])
            self.drawn[chain.split].add(chain.host)

    def _make_splits(self) -> None:
        order, load_part = self.order, self.context.load_part
        self.summary.excluded = dict(self.notes.get("excluded", {}))
        models = self._without(self.models, [exclusion for exclusion in order.exclusions if exclusion.from_test])
        rate: float = CHAINS_PER_HOST
        if "test" in order.splits:
            members = pools.models_for_test(models, self.drawn, load_part)
            rate = self._make("test", members, members, rate)
        if order.splits == ("test",):
            return
        models = self._without(models, [exclusion for exclusion in order.exclusions if not exclusion.from_test])
        members = pools.models_for_training(models, self.drawn, load_part)
        if self.existing is not None and self.existing.ids("test"):  # an earlier release may have cut them differently
            held = HeldOut.of_dataset(self.existing, ["test"])
            members = [model for model in members if not held.recognises(model, load_part)]
        if self.drawn["test"]:
            self.summary.compared_with.append("this folder's test chains")
        else:  # nothing here would mark the parts of the other models as held out
            usable = {model.entry.file for model in members}
            for model in models:
                if model.entry.file not in usable:
                    jobs.withdraw(self.context, model)
        validation = pools.validation_hosts(members, self.hosted, load_part)
        reserved = {model.entry.file for model in validation}
        train = [m for m in members if m.entry.file not in reserved and m.entry.split != "validation"]
        if "train" in order.splits:
            rate = self._make("train", train, train, rate)
        if validation or order.splits[0] == "validation":
            self._make("validation", validation, members, rate)

    def _without(self, models: Sequence[SourceModel], exclusions: Sequence[Exclusion]) -> list[SourceModel]:
        """The models that none of the datasets has, and that no earlier build in this folder excluded."""
        excluded = self.summary.excluded
        for exclusion in exclusions:
            name, held = exclusion.dataset.location.name, HeldOut.of_dataset(exclusion.dataset, exclusion.splits)
            self.summary.compared_with.append(name)
            for model in models:
                if model.entry.file not in excluded and (how := held.recognises(model, self.context.load_part)):
                    excluded[model.entry.file] = f"{how} in {name}"
        for model in models:
            if model.entry.file in excluded and model.entry.file not in self.drawn["test"]:
                if any(model.entry.file in self.drawn[split] for split in ("train", "validation")):
                    raise EditHeroError(
                        f"{self.context.writer.folder} already has chains that draw on {model.entry.file}, which "
                        f"{excluded[model.entry.file]}. Build in a new --out folder."
                    )
                jobs.withdraw(self.context, model)
        return [model for model in models if model.entry.file not in excluded]

    def _make(self, split: str, hosts: Sequence[SourceModel], donors: Sequence[SourceModel], rate: float) -> float:
        """Make a split's chains, at `rate` a host unless a number was asked for. Returns the rate that was used."""
        order, files = self.order, {model.entry.file for model in hosts}
        plans = [replace(plan, split=split) for plan in empty_plans(self.models) if plan.host in files]
        asked = order.chains if split == order.splits[0] else None
        wanted = asked or math.ceil(round(rate * len(plans), 6))
        if split == "test" and order.test_plans is not None:
            attempts = [Attempt(plan) for plan in order.test_plans(self.models)]
            made = list(zip(attempts, self._try(self.context, attempts, "Rebuilding chains")))
        else:
            made = self._plan(Schedule(plans, order.recipes, order.turns, order.seed), donors, wanted)
        owners = {item.id: model.entry.file for model in donors for item in model.items}
        for attempt, result in made:
            self.hosted[split].add(attempt.plan.host)
            self.drawn[split].update([attempt.plan.host, *(owners[id] for id in result.parts if id in owners)])
            self.summary.chains += 1
            self.summary.edits += len(result.operations)
            self.summary.splits[split] += 1
            self.summary.families[attempt.plan.family] += 1
            self.summary.operations.update(result.operations)
        self.summary.hosts += len({attempt.plan.host for attempt, _ in made})
        if len(made) < (asked or 1) and self.summary.shortfall is None:
            self.summary.shortfall = self._shortfall(len(made), wanted, split, len(plans))
        return wanted / len(plans) if asked and plans else rate

    def _plan(
        self, schedule: Schedule, donors: Sequence[SourceModel], wanted: int
    ) -> list[tuple[Attempt, AttemptResult]]:
        for attempt in [attempt for waiting in schedule.waiting.values() for attempt in waiting]:
            if self.existing is not None and attempt.plan.id in self.existing:
                schedule.record(attempt, AttemptResult.of(self.existing[attempt.plan.id]))
        context = None
        while wave := schedule.wave(wanted):
            context = context or self._with_catalogue(donors)
            label = f"Trying chains ({wanted - len(schedule.made)} to find)"
            for attempt, result in zip(wave, self._try(context, wave, label)):
                schedule.record(attempt, result)
                self.summary.rejections += Counter(result.rejections)
                self.summary.looking_seconds += result.looking_seconds
                self.answers |= result.answers
                self.failures[attempt.plan.family].update([result.failure] if result.failure else [])
        return schedule.made

    def _with_catalogue(self, models: Sequence[SourceModel]) -> BuildContext:
        # Where a host holds a copy of a captioned prop, the prop has the better name.
        props = (item for m in models if m.entry.caption for item in m.items if item.owner is None and item.usable)
        captioned = KnownShapes(item.shape for item in props)
        items = [
            replace(item, usable=False) if item.owner and item.shape in captioned else item
            for model in models
            for item in model.items
        ]
        hosts = [model for model in models if model.slots]
        about = [" ".join([m.entry.caption or m.label.phrase, m.entry.category or ""]).strip() for m in hosts]
        vectors = embed([*(item.caption for item in items), *about], self.order.retrieval)
        return self.context.with_catalogue(items, [model.entry.file for model in hosts], vectors)

    def _try(self, context: BuildContext, attempts: Sequence[Attempt], label: str) -> list[AttemptResult]:
        return self._map(partial(jobs.build_chain, context), attempts, label, len(attempts) > 24)

    def _map(
        self, work: Callable[[Job], Done], todo: Sequence[Job], label: str, processes: bool, **options: Any
    ) -> list[Done]:
        order = self.order
        done = dict(
            map_jobs(work, todo, workers=order.workers, ray=order.ray, processes=processes, label=label, **options)
        )
        return [done[number] for number in range(len(todo))]

    def _empty_families(self) -> dict[str, str]:
        empty = {}
        for letter in sorted({recipe[0] for recipe in self.order.recipes} - set(self.summary.families)):
            tries = self.failures[letter].total()
            reasons = [f"{why} ({count} of {tries} attempts)" for why, count in self.failures[letter].most_common(2)]
            if reasons or self.summary.chains:
                empty[letter] = "; ".join(reasons) or "there were enough chains before it had a turn"
        return empty

    def _shortfall(self, made: int, wanted: int, split: str, hosts: int) -> str:
        if hosts:
            return (
                f"{made} of the {wanted} {split} chains are possible: {hosts} of the models are {split} hosts, and the "
                f"other tries repeated a chain or found fewer than {self.order.turns[0]} edits that pass the checks. "
                "Add models, or build again with another seed."
            )
        if others := sum(bool(model.slots) for model in self.models):
            return f"No model is a {split} host; {others} are excluded or belong to another split."
        return f"No model is a {split} host: none splits into parts that can be named or described."


def _answers_of(dataset: Dataset | None) -> dict[str, str]:
    if dataset is None or dataset.folder is None or not (dataset.folder / ANSWERS).exists():
        return {}
    return read_record(dict[str, str], dataset.folder / ANSWERS)
