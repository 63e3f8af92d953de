"""Builds a dataset of checked edit chains from a folder of models."""

from collections.abc import Iterable, Sequence
from os import PathLike as FileSystemPath
from pathlib import Path

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.files import PathLike
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import worker_count
from edithero_data.dataset.reader import Dataset, as_names, family_letter, load
from edithero_data.dataset.storage.schema import MANIFEST
from edithero_data.dataset.writing.writer import DatasetWriter
from edithero_data.engine.builder import ANSWERS, Builder, Exclusion, Order
from edithero_data.engine.ingest.sources import Models, TrainLibrary, open_models
from edithero_data.engine.jobs import BuildContext
from edithero_data.engine.language.embedding import choose_retrieval
from edithero_data.engine.materials import FINISHES, Finish
from edithero_data.engine.planning.planner import RECIPES
from edithero_data.engine.sight import choose_naming
from edithero_data.engine.summary import BuildSummary
from edithero_data.engine.vision import Vision

# What each value of `split` builds.
SPLITS = {
    "test": ("test",),
    "train": ("train", "validation"),
    "validation": ("validation",),
    "both": ("test", "train", "validation"),
}
TURNS = (3, 30)
BENCHMARK = Path("edithero")  # in the working folder, where other commands look for it too


def build(
    models: PathLike,
    out: PathLike,
    *,
    chains: int | None = None,
    seed: int = 0,
    split: str = "test",
    exclude: PathLike | Dataset | Iterable[PathLike | Dataset] = (),
    families: str | Iterable[str] = (),
    turns: tuple[int, int] = TURNS,
    index: PathLike | None = None,
    retrieval: str = "auto",
    naming: str = "auto",
    answers: PathLike | Dataset | None = None,
    finishes: Sequence[Finish] | None = None,
    vision: Vision | None = None,
    renders: bool = True,
    workers: int | None = None,
    ray: str | None = None,
) -> BuildSummary:
    """Build chains from the models under a folder, into a new dataset or one that was built from the same models.

    The result depends on the models, the seed and these options, but not on `workers`. A build that was stopped
    resumes when it is run again.

    Args:
        models: A folder of models, or a dataset whose train parts are put together into their objects.
        out: The dataset folder to make or extend.
        chains: How many chains of `split`; three per host by default. The other splits get theirs in proportion.
        seed: The same seed gives the same chains.
        split: "test", "train" (with validation chains on a tenth of the hosts), "validation", or "both" for all three.
        exclude: Datasets whose hosts and parts must not be used. Train and validation chains avoid `./edithero` too.
        families: Letters or names of the families to build; all by default.
        turns: The least and the most turns in a chain.
        index: A table about the models; by default `index.csv` in their folder, if there is one.
        retrieval: How captions are matched: "minilm", "words", or "auto" for MiniLM if it is installed.
        naming: "siglip" checks and chooses names by looking, "words" reads them from files alone, and "auto" is
            SigLIP if it is installed and `retrieval` is not "words".
        answers: An earlier build, whose stored names and verdicts are used in place of looking again.
        finishes: What to retexture with, in place of the built-in finishes.
        vision: A chat model that names parts and screens candidates.
        renders: Whether to store four views of every state.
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
    letters = set(map(family_letter, as_names(families)))
    source = open_models(Path(models).expanduser().resolve(), None if index is None else Path(index))
    if isinstance(source, TrainLibrary) and "test" in SPLITS[split]:
        raise EditHeroError(f"{models} is a dataset, and only its train parts can be built on. Add --split train.")
    retrieval = choose_retrieval(retrieval)
    earlier = None if answers is None else load(answers)
    if earlier is not None and not (earlier.folder and (earlier.folder / ANSWERS).exists()):
        raise EditHeroError(f"{earlier.location.name} has no {ANSWERS}. Name the folder of a build that looked.")
    naming = (
        "siglip" if naming == "auto" and earlier is not None and vision is None else choose_naming(naming, retrieval)
    )
    order = Order(
        splits=SPLITS[split],
        chains=chains,
        recipes=tuple(recipe for recipe in RECIPES if not letters or recipe[0] in letters),
        turns=turns,
        seed=seed,
        retrieval=retrieval,
        exclusions=_exclusions(exclude, source, Path(out).expanduser().resolve(), split),
        answers=earlier,
        workers=worker_count(workers),
        ray=ray,
    )
    return carry_out(order, source, out, "built", finishes=finishes, vision=vision, naming=naming, renders=renders)


def carry_out(
    order: Order,
    models: Models,
    out: PathLike,
    origin: str,
    *,
    finishes: Sequence[Finish] | None = None,
    vision: Vision | None = None,
    naming: str = "words",
    renders: bool = True,
) -> BuildSummary:
    """Build what an order asks for, once no other command is writing the folder."""
    sources, finishes = models.sources(), tuple(finishes or FINISHES.values())
    # Datasets store these two fingerprints, and are extended only while they agree. Never change what they cover.
    identity = fingerprint([source.row for source in sources], list(map(models.digest, sources)), vision)
    method = fingerprint(identity, order.turns, order.retrieval, [(f.name, f.image(0).digest) for f in finishes])
    job = [method, order.seed, order.splits, order.recipes, order.chains, naming, renders]
    with DatasetWriter(out, origin, job) as writer:
        context = BuildContext(writer, models, finishes, vision, naming, renders)
        return Builder(context, order, sources).run(identity, method)


def _exclusions(
    exclude: PathLike | Dataset | Iterable[PathLike | Dataset], models: Models, out: Path, split: str
) -> tuple[Exclusion, ...]:
    named = [exclude] if isinstance(exclude, str | FileSystemPath | Dataset) else exclude
    found = [Exclusion(load(data)) for data in named]
    if split != "test" and (BENCHMARK / MANIFEST).is_file():
        found.append(Exclusion(load(BENCHMARK.resolve()), from_test=False))
    if isinstance(models, TrainLibrary):  # its train parts are the point
        found.insert(0, Exclusion(models.dataset, ("test", "validation")))
    distinct: dict[object, Exclusion] = {}
    for exclusion in found:
        folder = exclusion.dataset.folder
        distinct.setdefault(folder.resolve() if folder else exclusion.dataset.location, exclusion)
    distinct.pop(out, None)  # a folder's own splits are kept apart in any case
    return tuple(distinct.values())
