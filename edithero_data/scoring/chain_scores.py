"""The one function from (chain, its files, protocol) to rows. Threads, processes, shards and Ray all call it."""

from dataclasses import dataclass
from functools import partial

from edithero_data.core.cache import Cache
from edithero_data.core.errors import MeshError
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
    submitted_outputs,
)
from edithero_data.scoring.submission.layout import ChainFiles
from edithero_data.scoring.turn_scores import TurnScorer


@dataclass(frozen=True)
class ScoringJob:
    id: str
    files: ChainFiles | None = None
    failure: tuple[int, str] | None = None  # a turn, and why it has no file
    baseline: str | None = None  # "noop" or "oracle", scored in place of files


def score_chain(dataset: Dataset, settings: Settings, tools: Tools, cache: Cache, job: ScoringJob) -> Rows:
    """`tools` identifies the renderer and models. Only turns whose inputs the cache has not seen are computed."""
    chain = dataset[job.id]
    scorer = TurnScorer(Truth(chain, settings.protocol, cache), settings, cache)
    memo = Memo(cache, chain.hash, settings, tools)
    if job.baseline is None:
        outputs = submitted_outputs(scorer.truth, job.files, settings, memo)
    else:
        outputs = baseline_outputs(scorer.truth, job.baseline, settings.reset)
    rows = []
    previous: Output = TrueOutput(scorer.truth, 0)
    for turn, output in enumerate(outputs, 1):
        row = _chain_columns(chain, turn) | _delivery_columns(output)
        scores: Scores = {}
        if isinstance(output, Output):
            previous = TrueOutput(scorer.truth, turn - 1) if settings.reset else previous
            compute = partial(scorer.scores, turn, output, previous)
            try:
                scores = memo.get(compute, "scores", turn, output.identity, previous.identity)
            except MeshError as error:
                output.refused = True
                row |= _delivery_columns(Undelivered("invalid", str(error)))
            previous = output
        elif job.failure is not None and job.failure[0] == turn and output.status == "missing":
            row["reason"] = job.failure[1]
        baselines = memo.get(partial(scorer.baselines, turn), "baselines", turn)
        for key in STRICT_KEYS:
            if baselines["oracle"].get(key) is not None:
                row[f"strict_{key}"] = scores.get(key) if scores else 0.0
        row["note"] = NOTHING_TO_DO if scores.get("nothing_to_do") else None
        row |= {f"{name}_{key}": baselines[name].get(key) for name in baselines for key in BASELINE_KEYS}
        rows.append(row | scores)
    memo.save()
    return Rows.of(rows, settings.metrics)


def _chain_columns(chain: Chain, turn: int) -> dict[str, object]:
    edit = chain.turns[turn - 1]
    labels = {"host": chain.host, "family": chain.family, "length": len(chain), "instruction": edit.instruction}
    return {"chain": chain.id, "turn": turn, "op": edit.op, **labels}


def _delivery_columns(output: Output | Undelivered) -> dict[str, object]:
    if isinstance(output, Undelivered):
        return {"status": output.status, "reason": output.reason}
    return {"status": "delivered", "warning": output.warning, "digest": output.digest, "better_frames": output.frames}
