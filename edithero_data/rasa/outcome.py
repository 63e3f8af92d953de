"""Everything that one run found, as text, as a summary and as a folder of tables and plots."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from edithero_data.core import tables
from edithero_data.core.escaping import one_line
from edithero_data.core.files import PathLike, atomic_path, claim_folder, write_bytes, write_json
from edithero_data.core.tables import Estimate, Table
from edithero_data.core.version import __version__
from edithero_data.rasa import plots
from edithero_data.rasa.assumption import Assumption
from edithero_data.rasa.metric import Result
from edithero_data.rasa.similarity import LABELS, direction
from edithero_data.rasa.studies import Study

PROTOCOL_ID = "rasa-1"
FOLDER_KIND = "rasa"
_PAGES = ["scores", "calibration", "difficulty", "assumption", "agreement"]
_PAGES += ["ablation", "perturbation", "distance_bins", "k_sensitivity"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """`results` are on the same pairs. The first is the run's subject, whose figures lead the summary."""

    results: dict[str, Result]
    assumptions: list[Assumption]
    seed: int
    studies: dict[str, Study] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def first(self) -> Result:
        return next(iter(self.results.values()))

    @cached_property
    def summary(self) -> dict[str, Any]:
        first = self.first
        shapes, pairs = first.shapes, first.pairs
        editors = {name: {**result.summary, "difficulty": result.difficulty} for name, result in self.results.items()}
        return {
            "protocol": PROTOCOL_ID,
            "version": __version__,
            "editor": next(iter(editors)),
            "similarity": first.similarity,
            "higher_is_better": direction(first.similarity) > 0,
            **first.summary,
            "data": {
                "origin": shapes.origin,
                "shapes": len(shapes),
                "attributes": len(shapes.names),
                "hash": shapes.digest,
            },
            "pairs": len(pairs),
            "pairs_hash": pairs.digest,
            "folds": None if pairs.folds is None else int(pairs.folds.max()) + 1,
            "seed": self.seed,
            "assumption": {check.space: check.summary for check in self.assumptions},
            "editors": editors,
            "studies": {name: study.summary for name, study in self.studies.items()},
            "training": self.training,
        }

    @property
    def table(self) -> Table:
        first = self.first
        note = f"{len(first.pairs):,} pairs of {len(first.shapes):,} shapes ({first.shapes.origin})"
        note += "" if first.pairs.folds is None else ", drawn within folds"
        note += ". Intervals are 95%, bootstrapped over sources."
        if any(result.held_out == "unknown" for result in self.results.values()):
            note += (
                ' "unknown": the editor came ready-made, and scores too well if it was fitted on these shapes.'
                " --trainer fits it fold by fold."
            )
        title = f"RASA: {LABELS[first.similarity]}" + (", lower is better" if direction(first.similarity) < 0 else "")
        rows = [
            (name, result.estimate, result.STD, result.gain, result.calibration["spearman"], result.held_out)
            for name, result in self.results.items()
        ]
        return Table(
            title, ["Editor", "MS", "STD", "Gain on identity", "Spearman with distance", "Held out"], rows, note
        )

    def __str__(self) -> str:
        studies = [study.table for study in self.studies.values()]
        return "\n\n".join(map(str, [self.table, *studies, *self.assumptions]))

    def save(self, out: PathLike) -> Path:
        """Write summary.json, pairs.parquet, report.md, and each table and plot in every format."""
        from edithero_data.report import style

        out = claim_folder(out, FOLDER_KIND)
        pages = list(self._pages())
        # An earlier run's files must not pass for this one's. The summary goes first and comes back last.
        (out / "summary.json").unlink(missing_ok=True)
        for name in _PAGES:
            for suffix in (*tables.FORMATS, *style.FORMATS):
                (out / f"{name}.{suffix}").unlink(missing_ok=True)
        report = ["# RASA\n", *(f"{check}\n" for check in self.assumptions)]
        for name, table, figure in pages:
            if table is not None:
                report.append(table.to_markdown())
                for suffix in tables.FORMATS:
                    table.save(out / f"{name}.{suffix}")
            if figure is not None:
                report.append(f"![{name}]({name}.png)\n")
                for suffix in ("png", "pdf"):
                    style.save_figure(figure, out / f"{name}.{suffix}")
        write_bytes(out / "report.md", "\n".join(report).encode())
        with atomic_path(out / "pairs.parquet") as scratch:
            pq.write_table(self._pair_scores(), scratch)
        write_json(out / "summary.json", self.summary)
        return out

    def _pair_scores(self) -> pa.Table:
        first = self.first
        ids = pa.array(first.shapes.ids)
        columns = {"source": ids.take(first.pairs.sources), "target": ids.take(first.pairs.targets)}
        columns["distance"] = first.distances
        for name, result in self.results.items():
            columns |= {f"{name} {similarity}": scores for similarity, scores in result.all_scores.items()}
        return pa.table(columns)

    def _pages(self) -> Iterator[tuple[str, Table | None, Any]]:
        yield "scores", self.table, None
        yield "assumption", None, plots.assumption(self.assumptions)

        ticks = [f"{row['distance']:.1f}" for row in self.first.calibration["bins"]]
        lines = {
            name: [Estimate(row["MS"], row["interval"]) for row in result.calibration["bins"]]
            for name, result in self.results.items()
        }
        note = "MS in bins that hold equally many pairs, headed by their mean L1 attribute distance."
        table = Table(
            "Calibration", ["Editor", *ticks], [[name, *(e.value for e in line)] for name, line in lines.items()], note
        )
        axis = f"MS ({LABELS[self.first.similarity]})"
        yield "calibration", table, plots.lines("Calibration", ticks, lines, "L1 attribute distance", axis)

        known = {name: value for name, value in self.first.difficulty.items() if value is not None}
        hardest = dict(sorted(known.items(), key=lambda item: -item[1]))
        rows = [[name, *(result.difficulty[name] for result in self.results.values())] for name in hardest]
        note = (
            "How much worse the third of pairs that change an attribute most score than the third that change it least."
        )
        title = f"Difficulty for {one_line(next(iter(self.results)))}"
        figure = plots.bars(title, dict(list(hardest.items())[:40]), "Score lost on large changes")
        yield "difficulty", Table("Difficulty by attribute", ["Attribute", *self.results], rows, note), figure

        for name, study in self.studies.items():
            yield name, study.table, study.figure
