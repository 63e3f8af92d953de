"""Draws targets and outputs under one camera. An output is drawn only if its file is the one that was scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.dataset.display import view_camera
from edithero_data.dataset.reader import Dataset
from edithero_data.render.masks import edit_masks
from edithero_data.render.raster.renderer import RasterRenderer
from edithero_data.report.entries import BoardEntry
from edithero_data.report.overlay import changed_cells, draw_overlay, recolored_pixels
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import Output, TrueOutput, submitted_outputs
from edithero_data.scoring.submission.files import OutputFile, with_readable_textures
from edithero_data.scoring.submission.layout import ChainFiles, Submission, open_submission

GONE = "No picture: the scored file is gone."
CHANGED = "No picture: the file has changed since it was scored."
NO_PREVIOUS = "No overlay: the previous turn's file is gone or has changed."


@dataclass(frozen=True)
class ScoredFiles:
    """What one method handed in for one chain, and where it may be now. Small enough to send to a worker."""

    digests: list[str | None]  # by turn, from 1; None where undelivered
    places: list[ChainFiles]
    settings: Settings


@dataclass(frozen=True)
class OutputPictures:
    output: np.ndarray | None = None  # RGBA
    overlay: np.ndarray | None = None
    note: str | None = None  # why a delivered turn lacks a picture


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
                Settings(**entry.summary["settings"]),
            )
            for entry, places, rows in zip(self._entries, self._places, self._rows)
        ]


def _if_there(path: str | None, ids: list[str]) -> list[Submission]:
    try:
        return [] if path is None else [open_submission(path, ids)]
    except (EditHeroError, OSError):
        return []  # each of its turns then says that its file is gone


def chain_rows(turns: Any) -> dict[str, slice]:
    """Each chain's rows of a result."""
    rows = zip(*(turns[name].to_pylist() for name in ("chain", "turn", "length")))
    return {id: slice(row, row + length) for row, (id, turn, length) in enumerate(rows) if turn == 1}


class ChainPictures:
    """Pictures of one chain. Ask for its turns in order: it then reads each file once."""

    def __init__(self, dataset: Dataset, chain_id: str, deliveries: list[ScoredFiles], view: int, size: int) -> None:
        self._truth = Truth(dataset[chain_id], cache=Cache())
        self._camera = view_camera(self._truth.chain, view, size)
        self._finders = [_ScoredOutputs(self._truth, delivery) for delivery in deliveries]
        self._pictures: dict[str, np.ndarray] = {}

    def true_picture(self, turn: int) -> np.ndarray:
        return self._picture(TrueOutput(self._truth, turn))

    def turn(self, turn: int) -> tuple[np.ndarray, np.ndarray, list[OutputPictures]]:
        """The true states before and after, and each method's shot."""
        picture = self._picture
        before, target = (TrueOutput(self._truth, state) for state in (turn - 1, turn))
        edit = self._truth.chain.turns[turn - 1]
        mask = edit_masks(before.mesh, target.mesh, edit.slots, [self._camera])[0] if edit.op == "retexture" else None

        def shot(finder: _ScoredOutputs) -> OutputPictures:
            if finder.delivery.digests[turn - 1] is None:
                return OutputPictures()
            previous = before if turn == 1 or finder.delivery.settings.reset else finder.find(turn - 1)
            output = finder.find(turn)
            if isinstance(output, str):
                return OutputPictures(note=output)
            drawn = picture(output)
            if isinstance(previous, str):
                return OutputPictures(drawn, note=NO_PREVIOUS)
            pixels = None if mask is None else recolored_pixels(drawn, picture(previous), picture(target), mask)
            cells = changed_cells(self._truth, turn, output.cells, previous.cells)
            return OutputPictures(drawn, draw_overlay(drawn, cells, self._truth.grid, self._camera, pixels))

        shots = []
        for finder in self._finders:
            try:
                shots.append(shot(finder))
            except (EditHeroError, OSError) as error:  # such as a mesh that was scored but is too large to draw
                shots.append(OutputPictures(note=f"No picture: {error}"))
        return picture(before), picture(target), shots

    def _picture(self, output: Output) -> np.ndarray:
        key = str(output.identity)
        if key not in self._pictures:
            self._pictures[key] = RasterRenderer().render(output.mesh, [self._camera])[0]
        return self._pictures[key]


class _ScoredOutputs:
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
        places = [files for files in self.delivery.places if turn in files.names]
        if settings.frame != "chain" or settings.align:
            return self._placed.get(turn) or (CHANGED if places else GONE)
        for files in places:
            file = OutputFile(files.tree, files.names[turn])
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
