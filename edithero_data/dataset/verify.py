"""Rebuilds everything in a dataset and compares it with the stored hashes."""

import hashlib
from dataclasses import dataclass
from functools import partial

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.core.parallel import map_jobs, track
from edithero_data.dataset.card import card_is_current
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.storage.schema import CARD
from edithero_data.dataset.writing.writer import dataset_files


@dataclass(frozen=True)
class Verification:
    chains: int
    states: int
    files: int
    problems: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(
    data: PathLike | Dataset = "edithero", *, chains: Names = None, family: Names = None, workers: int | None = None
) -> Verification:
    """Check the states of every split against their hashes and, unless chains are selected, every file too.

    Args:
        data: A dataset folder, a Hub id or a Dataset.
        chains: Only these chain ids.
        family: Only these families, by letter or name.
        workers: How many chains to check at a time. The default is one per core.

    Returns:
        How much was checked, and the `problems` found. `ok` is true if there are none.

    Example:
        >>> assert verify("edithero").ok
    """
    dataset = load(data)
    selected = bool(chains or family)
    ids = dataset.select(chains, family, None) if selected else dataset.ids(None)
    files = [] if selected else dataset_files(dataset)
    problems = [problem for file in track(files, "Checking files") for problem in _check_file(dataset, file)]
    if not selected and not card_is_current(dataset):
        problems.append(
            f"{CARD} does not list the dataset's shards, so load_dataset cannot find them. Run the command that was "
            "interrupted again, or `edithero render --store`, which also mends the card"
        )
    done = map_jobs(partial(_check_chain, dataset), ids, workers=workers, processes=len(ids) > 500, label="Verifying")
    problems += [problem for _, found in sorted(done) for problem in found]
    return Verification(len(ids), sum(len(dataset.listing(id).turns) + 1 for id in ids), len(files), problems)


def _check_file(dataset: Dataset, file: str) -> list[str]:
    path = dataset.location.fetch(file)
    if not path.is_file():
        return [f"{file} is missing"]
    intact = path.stem.endswith(hashlib.sha256(path.read_bytes()).hexdigest()[:16])
    return [] if intact else [f"{file} has changed since it was written"]


def _check_chain(dataset: Dataset, id: str) -> list[str]:
    try:
        chain = dataset[id]
        problems = [
            f"{id}, turn {state.turn}: the rebuilt state does not match its hash"
            for state, stored in zip(chain.states(), chain.state_hashes)
            if state.hash != stored
        ]
    except (EditHeroError, KeyError) as error:
        return [f"{id} cannot be rebuilt: {error}"]
    if chain.hash != dataset.row(id)[0]["hash"]:
        problems.append(f"{id}: its turns or cameras do not match the chain's hash")
    return problems
