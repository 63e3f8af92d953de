"""A scored submission: a row per turn, and a summary that explains itself."""

import hashlib
import html
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike, write_bytes, write_json
from edithero_data.scoring.keys import score_keys
from edithero_data.scoring.results.aggregate import aggregate
from edithero_data.scoring.results.replacing import claim_result_folder
from edithero_data.scoring.results.rows import frame_evidence
from edithero_data.scoring.results.summary import Header, Summary, read_summary
from edithero_data.scoring.results.terminal import result_text
from edithero_data.scoring.submission.frame_advice import frame_warning


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The scores of one submission.

    Attributes:
        turns: A pyarrow Table with a row for every turn, and null where a score is undefined. Its `to_pandas()` and
            `to_pylist()` convert it.
        summary: The means, strict means, intervals and coverage, and a record of how they were made.

    Example:
        >>> result = edithero_data.score("runs/mine")
        >>> result.summary["strict"]["overall"], result.summary["coverage"]["turns_delivered"]
        >>> result.turns.to_pandas().groupby("op")["overall"].mean()
    """

    turns: pa.Table
    summary: Summary

    @classmethod
    def of(cls, turns: pa.Table, header: Header) -> "Result":
        """Work out everything that follows from the rows. `header` says how they were made."""
        summary: Summary = {
            **header,
            **aggregate(turns, score_keys(header["settings"]["metrics"])),
            "frame_warning": frame_warning(frame_evidence(turns), header["run"] or {}),
            "turns_with_warnings": len(turns) - turns["warning"].null_count,
        }
        return cls(turns, summary)

    def __repr__(self) -> str:
        coverage = self.summary["coverage"]
        return f"<Result {self.name!r}: {coverage['turns_delivered']} of {coverage['turns']} turns delivered>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(result_text(self.summary))}</pre>"

    @property
    def name(self) -> str:
        """The method's name in tables."""
        return self.summary["method"]

    def save(self, folder: PathLike, *, overwrite: bool = False) -> Path:
        """Write turns.parquet and summary.json. Replacing another submission's result takes `overwrite`."""
        folder = claim_result_folder(folder, self.summary, overwrite)
        sink = pa.BufferOutputStream()
        pq.write_table(self.turns, sink, compression="zstd")
        data = sink.getvalue().to_pybytes()
        write_bytes(folder / "turns.parquet", data)
        write_json(folder / "summary.json", {**self.summary, "turns_sha256": hashlib.sha256(data).hexdigest()})
        return folder


def load_result(source: PathLike | Result) -> Result:
    """Open a stored result.

    Args:
        source: A folder written by `edithero score --out`. A Result is returned as it is.

    Returns:
        Its rows and its summary, once both have been checked.

    Example:
        >>> edithero_data.load_result("results/mine").summary["strict"]["overall"]
    """
    if isinstance(source, Result):
        return source
    folder = Path(source).expanduser()
    if not ((folder / "summary.json").is_file() and (folder / "turns.parquet").is_file()):
        raise EditHeroError(f"{folder} is not a result: it lacks summary.json or turns.parquet. See `score --out`.")
    summary, checksum = read_summary(folder / "summary.json")
    data = (folder / "turns.parquet").read_bytes()
    if checksum != hashlib.sha256(data).hexdigest():
        raise EditHeroError(f"{folder}: turns.parquet is not the one that summary.json describes. Score it again.")
    return Result(pq.ParquetFile(pa.BufferReader(data)).read(), summary)
