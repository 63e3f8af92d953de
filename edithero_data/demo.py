"""The demonstration: the starter set, the baselines, their scores and a report."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

from edithero_data import rollout
from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, claim_folder
from edithero_data.core.parallel import worker_count
from edithero_data.dataset.bare_names import install_metric
from edithero_data.dataset.reader import Dataset, load
from edithero_data.dataset.storage.schema import MANIFEST, STARTER_NOTICE
from edithero_data.report import write_report
from edithero_data.scoring.api import score
from edithero_data.scoring.results.result import Result
from edithero_data.scoring.warm_up import compiling_ahead
from edithero_data.sources.starter import write_starter

log = logging.getLogger(__name__)

METHODS = ("noop", "match", "oracle")
Made = TypeVar("Made")


@dataclass(frozen=True)
class Demo:
    dataset: Dataset
    results: list[Result]
    report: Path


def run_demo(*, data: PathLike = "edithero", out: PathLike = "demo", workers: int | None = None) -> Demo:
    """Run the baselines on the starter set, score them, and write a report.

    Args:
        data: The starter set's folder. The set is built if it is not there.
        out: The folder that gets runs/, results/ and report.html.
        workers: How many processes to use; by default as many as the machine allows.

    Returns:
        The dataset, each baseline's result, and the report's path.

    Example:
        print(edithero_data.run_demo().report)
    """
    dataset = load(Path(data)) if Path(data, MANIFEST).exists() else None
    if dataset is not None and dataset.origin != "starter":
        raise EditHeroError(f"{data} holds {dataset.origin} data, which the demo never touches. Pass another --data.")
    folder = claim_folder(out, "demo")
    if dataset is None:
        log.info("Building the starter set in %s. A first run also compiles the kernels.", data)
        with compiling_ahead(worker_count(workers)):
            dataset = write_starter(data, workers)
    turns = sum(len(dataset.listing(id).turns) for id in dataset.ids())
    log.info("%s has %d test chains with %d turns. %s", data, len(dataset), turns, STARTER_NOTICE)
    install_metric(dataset)
    results = []
    for method in METHODS:
        run = folder / "runs" / method
        log.info("Running and scoring %s in %s.", method, run)
        _write(partial(rollout.run, method, data=dataset, workers=workers), run)
        results.append(_write(partial(score, run, data=dataset, workers=workers), folder / "results" / method))
    return Demo(dataset, results, write_report(results, folder / "report.html", dataset, workers=workers))


def _write(make: Callable[..., Made], out: Path) -> Made:
    """If the folder holds other work, as after a review of the starter set, that is set aside and never deleted."""
    existed = out.exists()
    try:
        return make(out=out)
    except EditHeroError:
        if not existed:
            raise
    aside = next(path for number in count(1) if not (path := out.with_name(f"{out.name}.{number}")).exists())
    out.rename(aside)
    log.info("%s held other work, which is now in %s.", out, aside)
    return make(out=out)
