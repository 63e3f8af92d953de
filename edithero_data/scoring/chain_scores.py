"""The one function from (chain, its files, protocol) to rows. Threads, processes, shards and Ray all call it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from edithero_data.core.cache import Cache
from edithero_data.core.errors import MeshError
from edithero_data.core.parallel import in_order
from edithero_data.dataset.chain import Chain
from edithero_data.dataset.reader import Dataset
from edithero_data.scoring.keys import BASELINE_KEYS, NOTHING_TO_DO, STRICT_KEYS, Scores
from edithero_data.scoring.memo import Memo
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.results.rows import Rows
from edithero_data.scoring.results.summary import Tools
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.delivery import (
    Output,
    TrueOutput,
    Undelivered,
    baseline_outputs,
    blocked_by,
    submitted_outputs,
)
from edithero_data.scoring.submission.files import room_for
from edithero_data.scoring.submission.layout import ChainFiles
from edithero_data.scoring.turn_scores import TurnScorer

_Edit = tuple[int, Output | Undelivered, Output]  # a turn, the method's output, and its input


@dataclass(frozen=True)
class ScoringJob:
    id: str
    files: ChainFiles | None = None
    failure: tuple[int, str] | None = None  # a turn, and why it has no file
    warnings: dict[int, str] = field(default_factory=dict)  # by turn, from the run that made the files
    baseline: str | None = None  # scored in place of files


def score_chain(
    dataset: Dataset, settings: Settings, tools: Tools, cache: Cache, threads: int, job: ScoringJob
) -> Rows:
    """Only turns whose inputs the cache has not seen are computed, `threads` of them at a time."""
    chain = dataset[job.id]
    scorer = TurnScorer(Truth(chain, settings.protocol, cache), settings, cache)
    memo = Memo(cache, chain.hash, settings, tools)
    if job.baseline is None:
        outputs = submitted_outputs(scorer.truth, job.files, settings, memo, threads)
    else:
        outputs = baseline_outputs(scorer.truth, job.baseline, settings.reset)
    scored = in_order(partial(_score_edit, scorer, memo), _edits(scorer.truth, outputs, settings.reset), threads)
    rows = []
    blocked = None
    try:
        for turn, (output, scores, baselines) in enumerate(scored, 1):
            if blocked:  # an output that proved to be past a limit blocks the later ones, though they were read
                output, scores = blocked, {}
            elif isinstance(output, Undelivered):
                blocked = blocked_by(turn)
            row = _chain_columns(chain, turn) | _delivery_columns(output, job, turn)
            rows.append(row | _score_columns(scores, baselines))
    finally:
        memo.save()  # a fault or an interruption loses only the turns in flight
    return Rows.of(rows, settings.metrics)


def _edits(truth: Truth, outputs: Iterable[Output | Undelivered], reset: bool) -> Iterator[_Edit]:
    previous: Output = TrueOutput(truth, 0)
    for turn, output in enumerate(outputs, 1):
        yield turn, output, previous
        if reset:
            previous = TrueOutput(truth, turn)
        elif isinstance(output, Output):
            previous = output


def _score_edit(scorer: TurnScorer, memo: Memo, edit: _Edit) -> tuple[Output | Undelivered, Scores, dict[str, Scores]]:
    turn, output, previous = edit
    scores: Scores = {}
    if isinstance(output, Output):
        compute = partial(_scores, scorer, turn, output, previous)
        outcome = memo.get(compute, "scores", turn, output.identity, previous.identity)
        if isinstance(outcome, str):
            output = Undelivered("invalid", outcome)
        else:
            scores = outcome
    return output, scores, memo.get(partial(scorer.baselines, turn), "baselines", turn)


def _scores(scorer: TurnScorer, turn: int, output: Output, previous: Output) -> Scores | str:
    """Or why the output is past a limit. That takes long to find, and is the same on any machine, so it is cached."""
    try:
        with room_for(output.mesh):
            return scorer.scores(turn, output, previous)
    except MeshError as error:
        return str(error)


def _chain_columns(chain: Chain, turn: int) -> dict[str, object]:
    edit = chain.turns[turn - 1]
    labels = {"host": chain.host, "family": chain.family, "length": len(chain), "instruction": edit.instruction}
    return {"chain": chain.id, "turn": turn, "op": edit.op, **labels}


def _delivery_columns(output: Output | Undelivered, job: ScoringJob, turn: int) -> dict[str, object]:
    if isinstance(output, Undelivered):
        failure = job.failure if output.status == "missing" else None
        return {"status": output.status, "reason": failure[1] if failure and failure[0] == turn else output.reason}
    recorded = f"{job.id}, turn {turn}: {job.warnings[turn]}" if turn in job.warnings else None
    warning = "; ".join(filter(None, (recorded, output.warning))) or None
    return {"status": "delivered", "warning": warning, "digest": output.digest, "better_frames": output.frames}


def _score_columns(scores: Scores, baselines: dict[str, Scores]) -> dict[str, object]:
    """`scores` is empty for an undelivered turn."""
    defined = [key for key in STRICT_KEYS if baselines["oracle"].get(key) is not None]
    strict = {f"strict_{key}": scores.get(key) if scores else 0.0 for key in defined}
    beside = {f"{name}_{key}": baselines[name].get(key) for name in baselines for key in BASELINE_KEYS}
    return {**scores, **strict, **beside, "note": NOTHING_TO_DO if scores.get("nothing_to_do") else None}
