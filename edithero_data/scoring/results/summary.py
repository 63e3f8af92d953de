"""What summary.json holds. These definitions type the code that writes it, and check it when it is read."""

from pathlib import Path
from typing import Any, TypedDict, cast

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import as_record, read_json
from edithero_data.scoring.submission.frame_advice import FrameWarning
from edithero_data.scoring.submission.run_record import RunRecord

RESULT_FORMAT = 2
UNNAMED = "method"  # the name of outputs that have no name, run.json or folder

Means = dict[str, float | None]  # by score; None where no turn defines it
Intervals = dict[str, list[float] | None]  # by score, the lower and the upper end; None with too few hosts


class DatasetRecord(TypedDict):
    location: str  # a folder or a Hub id
    revision: str | None  # the Hub commit
    origin: str
    notice: str | None  # what every table of these scores must say about the data


class SettingsRecord(TypedDict):
    """The fields of `Settings`, less the protocol."""

    metrics: str
    renderer: str
    hdri: str | None
    lpips: str
    dino: str
    frame: str
    vertex_colors: str
    align: bool
    reset: bool


class Shard(TypedDict):
    index: int  # from 0
    count: int
    selection: str  # identifies the chains of all the shards together
    content: str | None  # identifies their files; None in format 1


class Tools(TypedDict):
    """The ids of what drew and compared the pictures."""

    renderer: str | None
    models: dict[str, str]


class Header(Tools):
    """How the rows were made."""

    format: int
    method: str
    track: str  # results rank against each other only within a track
    seed: int | None  # the run's; results of one method that differ only in this are replicates
    subset: str | None  # "mini", or the name of the file that chose the chains
    package_version: str
    code: str | None  # identifies the source code that scored it; None in format 1
    protocol: dict[str, object]  # its `id` and its constants
    dataset: DatasetRecord
    submission: str | None
    settings: SettingsRecord
    run: RunRecord | None  # run.json, whole
    shard: Shard | None
    chains: dict[str, str]  # each scored chain's hash
    unmatched_folders: list[str]
    warnings: list[str]


class Averages(TypedDict):
    means: Means  # over the delivered turns
    counts: dict[str, int]
    strict: Means  # with an undelivered turn as 0
    strict_counts: dict[str, int]


class Group(Averages):
    """The turns of one operation, family, turn number, chain length or end state."""

    turns: int
    turns_delivered: int


class Coverage(TypedDict):
    turns: int
    turns_delivered: int
    chains: int
    chains_completed: int


class Aggregates(Averages):
    """The numbers that follow from the rows."""

    coverage: Coverage
    intervals: dict[str, Intervals]  # of "means" and of "strict"
    baselines: dict[str, Means]  # of "noop" and of "oracle"
    breakdowns: dict[str, dict[str, Group]]


class Summary(Header, Aggregates):
    frame_warning: FrameWarning | None
    turns_with_warnings: int


def read_summary(path: Path) -> tuple[Summary, str | None]:
    """A summary.json of any format so far, in today's, and the SHA-256 of the turns.parquet that belongs to it."""
    summary = read_json(path)
    version = summary.get("format") if isinstance(summary, dict) else None
    if version not in (1, RESULT_FORMAT):
        raise EditHeroError(f"{path} has result format {version}, not {RESULT_FORMAT}. Upgrade edithero.")
    if version == 1:
        summary = _from_format_1(summary)
    checksum = summary.pop("turns_sha256", None)
    # The checked copy is not used, since it would drop what users added to their run.json.
    as_record(Summary, summary | {"run": None}, path)
    return cast(Summary, summary), checksum


def _from_format_1(summary: dict[str, Any]) -> dict[str, Any]:
    """Format 2 only added keys. The scores, and the id of the protocol that gave them, stay as they are."""
    for part, added in (("settings", {"vertex_colors": "linear"}), ("shard", {"content": None})):
        if isinstance(summary.get(part), dict):
            summary[part] |= added
    return summary | {"format": RESULT_FORMAT, "seed": None, "subset": None, "code": None}
