"""Joins the shards of one scoring job into the result that a single run would give."""

from collections.abc import Iterable

import pyarrow as pa

from edithero_data.core.errors import EditHeroError
from edithero_data.core.files import PathLike
from edithero_data.scoring.results.result import Result, load_result

_MUST_AGREE = ("protocol", "package_version", "settings", "renderer", "models", "method", "track", "run")


def merge(shards: Iterable[PathLike | Result], *, out: PathLike | None = None) -> Result:
    """Refuses a gap, an overlap, and shards that were scored in different ways or on different chains."""
    by_index: dict[int, tuple[str, Result]] = {}
    for source in shards:
        result, name = load_result(source), str(source)
        shard = result.summary["shard"]
        if shard is None:
            raise EditHeroError(f"{name} is a whole result, not a shard. Merge results made with --shard i/n.")
        first_name, first = next(iter(by_index.values()), (name, result))
        differences = [key for key in _MUST_AGREE if result.summary[key] != first.summary[key]]
        labels = {"count": "number of shards", "selection": "chains"}
        differences += [label for key, label in labels.items() if shard[key] != first.summary["shard"][key]]
        if differences:
            raise EditHeroError(f"{first_name} and {name} cannot be merged: they differ in {', '.join(differences)}.")
        if shard["index"] in by_index:
            raise EditHeroError(f"{by_index[shard['index']][0]} and {name} overlap: they are the same shard.")
        by_index[shard["index"]] = name, result
    if not by_index:
        raise EditHeroError("Name the shards to merge.")
    count = first.summary["shard"]["count"]
    if gaps := [f"{i}/{count}" if i else f"{count}/{count} (or 0/{count})" for i in range(count) if i not in by_index]:
        raise EditHeroError(f"Missing shards: {', '.join(gaps)}. Score them, then merge all {count}.")
    results = [result for _, result in by_index.values()]
    turns = pa.concat_tables(result.turns for result in results).sort_by(
        [("chain", "ascending"), ("turn", "ascending")]
    )
    chains = dict(sorted(item for result in results for item in result.summary["chains"].items()))
    merged = Result.of(turns, first.summary | {"shard": None, "chains": chains})
    if out is not None:
        merged.save(out)
    return merged
