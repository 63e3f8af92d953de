"""Joins the shards of one scoring job into the result that a single run would give."""

from collections.abc import Iterable

import pyarrow as pa

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.scoring.results.result import Result, load_result
from edithero_data.scoring.results.summary import Shard, Summary

_MUST_AGREE = ("protocol", "package_version", "settings", "renderer", "models", "method", "track", "run", "subset")


def merge(shards: Iterable[PathLike | Result], *, out: PathLike | None = None, overwrite: bool = False) -> Result:
    """Join the shards of one scoring job. Refuses a gap, an overlap, and shards that were not scored alike.

    Args:
        shards: Every result of `score(..., shard="i/n")`, as folders or Result objects, in any order.
        out: A folder for the whole result.
        overwrite: Replace the result in `out` even if it is another submission's, or has more chains.

    Returns:
        The result that scoring all the chains at once would give.

    Example:
        >>> edithero_data.merge(["shards/1", "shards/2"], out="results/mine")
    """
    by_index: dict[int, tuple[str, Result]] = {}
    for source in shards:
        result, name = load_result(source), str(source)
        shard = result.summary["shard"]
        if shard is None:
            raise EditHeroError(f"{name} is a whole result, not a shard. Merge results made with --shard i/n.")
        if not by_index:
            first_name, first, count = name, _common(result.summary, shard), shard["count"]
        if differences := [label for label, value in _common(result.summary, shard).items() if value != first[label]]:
            raise EditHeroError(f"{first_name} and {name} cannot be merged: they differ in {', '.join(differences)}.")
        if shard["index"] in by_index:
            raise EditHeroError(f"{by_index[shard['index']][0]} and {name} overlap: they are the same shard.")
        by_index[shard["index"]] = name, result
    if not by_index:
        raise EditHeroError("Name the shards to merge.")
    if gaps := [f"{i}/{count}" if i else f"{count}/{count} (or 0/{count})" for i in range(count) if i not in by_index]:
        raise EditHeroError(f"Missing shards: {', '.join(gaps)}. Score them, then merge all {count}.")
    results = [result for _, result in by_index.values()]
    turns = pa.concat_tables(result.turns for result in results).sort_by(
        [("chain", "ascending"), ("turn", "ascending")]
    )
    chains = dict(sorted(item for result in results for item in result.summary["chains"].items()))
    header: Summary = {**results[0].summary, "shard": None, "chains": chains}
    merged = Result.of(turns, header)
    if out is not None:
        merged.save(out, overwrite=overwrite)
    return merged


def _common(summary: Summary, shard: Shard) -> dict[str, object]:
    """What all the shards of one job share."""
    shared = {key: value for key, value in summary.items() if key in _MUST_AGREE}
    return shared | {
        "number of shards": shard["count"],
        "chains": shard["selection"],
        "the submission's files": shard["content"] or summary["submission"],
        "the commit of edithero": summary["code"],
    }
