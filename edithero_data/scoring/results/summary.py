"""What summary.json holds. These definitions type the code that writes it, and check it when it is read."""

from typing import TypedDict

from edithero_data.scoring.submission.frame_advice import FrameWarning
from edithero_data.scoring.submission.run_record import RunRecord

RESULT_FORMAT = 1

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
    align: bool
    reset: bool


class Shard(TypedDict):
    index: int  # from 0
    count: int
    selection: str  # identifies the chains of all the shards together


class Tools(TypedDict):
    """The ids of what drew and compared the pictures."""

    renderer: str | None
    models: dict[str, str]


class Header(Tools):
    """How the rows were made."""

    format: int
    method: str
    track: str  # results rank against each other only within a track
    package_version: str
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
