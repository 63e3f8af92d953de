"""Finds the meshes that a result scored. A file counts only if it still has the digest that was recorded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.dataset.reader import Dataset
from edithero_data.report.entries import BoardEntry
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import Output, TrueOutput, baseline_outputs, submitted_outputs
from edithero_data.scoring.submission.files import with_readable_textures
from edithero_data.scoring.submission.layout import ChainFiles, Submission, open_submission

GONE = "No picture: the scored file is gone."
CHANGED = "No picture: the file has changed since it was scored."


@dataclass(frozen=True)
class ScoredFiles:
    """What one method handed in for one chain, and where it may be now. Small enough to send to a worker."""

    digests: list[str | None]  # by turn, from 1; None where undelivered
    places: list[ChainFiles]
    settings: Settings
    remeshed: bool  # it is that baseline, scored without files


class FileLocator:
    """Finds each result's files: where they were scored, or in `submissions`, told apart by their content."""

    def __init__(self, entries: Sequence[BoardEntry], dataset: Dataset, submissions: Iterable[PathLike] = ()) -> None:
        ids = dataset.ids(None)
        extra = [open_submission(path, ids) for path in submissions]
        self._entries, self._rows = entries, [chain_rows(entry.result.turns) for entry in entries]
        self._places = [[*_if_there(entry.summary["submission"], ids), *extra] for entry in entries]

    def deliveries(self, chain_id: str) -> list[ScoredFiles]:
        """One for each entry."""
        return [
            ScoredFiles(
                entry.result.turns["digest"][rows[chain_id]].to_pylist(),
                [place.chains[chain_id] for place in places if chain_id in place.chains],
                replace(Settings(**entry.summary["settings"]), metrics="image"),  # which reads textures
                entry.reference == "remesh" and entry.summary["submission"] is None,
            )
            for entry, places, rows in zip(self._entries, self._places, self._rows)
        ]


def _if_there(path: str | None, ids: list[str]) -> list[Submission]:
    try:
        return [] if path is None else [open_submission(path, ids)]
    except (EditHeroError, OSError):
        return []  # each of its turns then says that its file is gone


def chain_rows(turns: pa.Table) -> dict[str, slice]:
    """Each chain's rows of a result."""
    rows = zip(*(turns[name].to_pylist() for name in ("chain", "turn", "length")))
    return {id: slice(row, row + length) for row, (id, turn, length) in enumerate(rows) if turn == 1}


class ScoredOutputs:
    """One method's outputs for one chain, each as it was scored or else the reason why not."""

    def __init__(self, truth: Truth, delivery: ScoredFiles) -> None:
        self._truth, self.delivery = truth, delivery
        self._last: dict[int, Output | str] = {}

    def find(self, turn: int) -> Output | str:
        if turn not in self._last:
            self._last = {turn: self._search(turn)}
        return self._last[turn]

    def _search(self, turn: int) -> Output | str:
        digest, settings = self.delivery.digests[turn - 1], self.delivery.settings
        if digest in (hashes := self._truth.chain.state_hashes):  # a baseline, scored without files
            return TrueOutput(self._truth, hashes.index(digest))
        if self.delivery.remeshed:
            output = list(baseline_outputs(self._truth, "remesh", settings.reset))[turn - 1]
            return output if isinstance(output, Output) else GONE
        places = [files for files in self.delivery.places if turn in files.names]
        if settings.frame != "chain" or settings.align or settings.vertex_colors != "linear":
            return self._placed.get(turn) or (CHANGED if places else GONE)
        for files in places:
            file = files.open(turn)
            if file.digest == digest:
                return Output(self._truth, lambda: with_readable_textures(file.mesh), file.digest)  # noqa: B023
        return CHANGED if places else GONE

    @cached_property
    def _placed(self) -> dict[int, Output]:
        """Outputs mapped into the chain's frame. That can depend on earlier files, so the first change ends it."""
        found = {}
        for files in self.delivery.places:
            outputs = submitted_outputs(self._truth, files, self.delivery.settings)
            for turn, (output, digest) in enumerate(zip(outputs, self.delivery.digests), 1):
                if not isinstance(output, Output) or output.digest != digest:
                    break
                found[turn] = output
        return found
