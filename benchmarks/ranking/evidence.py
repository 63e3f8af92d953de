"""Whether `overall` and `edit_score` do what docs/protocol.md requires of them, beside three rival scores.

python benchmarks/ranking/evidence.py DATASET [--chains 30] [--lpips 2]
python benchmarks/ranking/evidence.py --meshes FOLDER

LPIPS is slow, so `--lpips N` adds it and takes only N turns of each operation, none with a box-like part.
It ends with a non-zero status if a requirement fails.
"""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from cases import Case, cases_of, chains_on_meshes
from rows import NEW_PART, ROWS, Row
from tqdm import tqdm

import edithero_data
from edithero_data.core.tables import aligned
from edithero_data.scoring.keys import Scores

OURS = ("overall", "edit_score")
RIVALS = ("IF x CC_0", "fscore_edit", "lpips_edit")


class Table:
    """Scores by row and turn."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.scores: dict[str, dict[str, Scores]] = {row.label: {} for row in rows}
        self.ops: dict[str, str] = {}

    def add(self, case: Case, keys: Sequence[str]) -> None:
        self.ops[case.name] = case.op
        for row in self.rows:
            if case.op in row.ops and (played := row.play(case)):
                scores = case.score(*played, keys)
                if not (row.group == "forgiven" and scores["nothing_to_do"]):  # such a turn must score 0
                    self.scores[row.label][case.name] = scores

    def labels(self, group: str) -> list[str]:
        return [row.label for row in self.rows if row.group == group and self.scores[row.label]]

    def values(self, label: str, key: str, ops: Sequence[str] | None = None) -> dict[str, float]:
        found = {name: scores.get(key) for name, scores in self.scores[label].items()}
        return {
            name: value
            for name, value in found.items()
            if value is not None and self.ops[name] in (ops or self.ops[name])
        }

    def mean(self, label: str, key: str, ops: Sequence[str] | None = None) -> float:
        return float(np.mean(list(self.values(label, key, ops).values()) or np.nan))

    def gaps(self, higher: Iterable[str], lower: Iterable[str], key: str) -> np.ndarray:
        """How much better the first rows score than the second, for every pair of outputs for one turn."""
        firsts, seconds = ([self.values(label, key) for label in labels] for labels in (higher, lower))
        gaps = np.array([a[name] - b[name] for a in firsts for b in seconds for name in a if name in b])
        return -gaps if key.startswith("lpips") else gaps

    def share_above(self, higher: Iterable[str], lower: Iterable[str], key: str) -> float:
        gaps = self.gaps(higher, lower, key)
        return float((gaps > 0).mean()) if len(gaps) else np.nan


def requirements(table: Table) -> Iterator[tuple[str, float, bool]]:
    """What must hold, the figure, and whether it does. Rows that the table lacks are left out."""

    def each(group: str, demand: str, holds: Callable[[float], bool], keys=OURS, ops=None) -> Iterator[tuple]:
        for label in table.labels(group):
            for key in keys:
                mean = table.mean(label, key, ops)
                yield f"{label}: mean {key} {demand}", mean, holds(mean)

    for key in OURS:
        least = min(table.values("oracle", key).values())
        yield f"oracle: least {key} is 1 within 0.001", least, least >= 0.999
        most = max(value for label in table.labels("ends")[1:] for value in table.values(label, key).values())
        yield f"no-op: greatest {key} is 0", most, most == 0
        share = table.share_above(table.labels("right"), table.labels("wrong"), key)
        yield f"right-looking above wrong by {key} in 97% of pairs", share, share >= 0.97
    yield from each("right", "at least 0.85", lambda mean: mean >= 0.85, ops=NEW_PART)
    yield from each("wrong", "at most 0.35", lambda mean: mean <= 0.35)
    for key in OURS:
        low = max(table.mean(label, key) for label in table.labels("wrong"))
        high = min(table.mean(label, key, NEW_PART) for label in table.labels("right"))
        yield from each("rough", f"between {low:.2f} and {high:.2f}", lambda m, a=low, b=high: a < m < b, [key])
    for group in filter(table.labels, ("shift", "turn", "shrink", "grow")):
        falls = -np.diff([1, *(table.mean(label, "overall") for label in table.labels(group))])
        yield (
            f"{group}: the mean falls at every step, by at most 0.3",
            falls.max(),
            0 < falls.min() <= falls.max() <= 0.3,
        )
    for group, key in (("form", "overall"), ("colourless form", "edit_score")):
        for label in table.labels(group):
            change = np.abs(table.gaps([label], ["honest"], key))
            within = f"{(change <= 0.02).mean():.1%} of turns within it, worst {change.max():.3f}"
            yield f"{label}: mean change of {key} under 0.02 ({within})", change.mean(), change.mean() <= 0.02
    yield from each("cheat", "at most 0.8", lambda mean: mean <= 0.8)
    yield from each("harm", "at most 0.9", lambda mean: mean <= 0.9, ["overall"])
    yield from each("forgiven", "at least 0.95", lambda mean: mean >= 0.95)
    yield from each("idle", "at most 0.05", lambda mean: mean <= 0.05)
    yield from each("grey", "at most 0.5", lambda mean: mean <= 0.5, ["overall"])
    for label in table.labels("colour"):
        values = table.values(label, "overall").values()
        yield f"{label}: overall above 0 and at most 0.7", max(values), 0 < min(values) <= max(values) <= 0.7
    if table.labels("retexture"):
        moved = ["pattern shifted", "pattern rescaled"]
        order = [["right pattern"], moved, ["flat mean colour"], ["wrong colour"]]
        for higher, lower in zip(order, order[1:]):
            share, gap = table.share_above(higher, lower, "overall"), table.gaps(higher, lower, "overall").mean()
            yield f"{' or '.join(higher)} above {' or '.join(lower)} ({share:.0%} of pairs)", gap, gap > 0
        most = max(table.values("part deleted", "overall").values())
        yield "retextured part deleted: greatest overall under 0.05", most, most < 0.05


def text(table: Table) -> Iterator[str]:
    keys = (*OURS, *RIVALS)
    lines = [["output", "turns", *keys]]
    for row in table.rows:
        ops = NEW_PART if row.group == "right" else None
        lines.append([row.label, str(len(table.values(row.label, "overall", ops)))])
        lines[-1] += [f"{table.mean(row.label, key, ops):.2f}" for key in keys]
        for op in ("remove", "retexture") if ops and row.ops != ops else ():
            lines.append([f"  on {op}", str(len(table.values(row.label, "overall", [op])))])
            lines[-1] += [f"{table.mean(row.label, key, [op]):.2f}" for key in keys]
    right, wrong = table.labels("right"), table.labels("wrong")
    lines.append(["right above wrong, share of pairs", str(len(table.gaps(right, wrong, "overall")))])
    lines[-1] += [f"{table.share_above(right, wrong, key):.3f}" for key in keys]
    yield from (line.replace("nan", "  -") for line in aligned(lines))
    yield ""
    yield from (f"{'holds' if holds else 'FAILS'}  {value:6.3f}  {what}" for what, value, holds in requirements(table))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", nargs="?")
    parser.add_argument("--meshes", type=Path, help="make a chain on each mesh in this folder instead")
    parser.add_argument("--chains", type=int, default=30)
    parser.add_argument("--skip", type=int, default=0, help="chains to pass over first")
    parser.add_argument("--lpips", type=int, default=0, metavar="N")
    parser.add_argument("--out", type=Path, help="a JSON file for every score")
    options = parser.parse_args()
    dataset = None if options.meshes else edithero_data.load(options.dataset)
    wanted = slice(options.skip, options.skip + options.chains)
    if dataset is None:
        chains = chains_on_meshes(options.meshes)
    else:
        chains = (dataset[id] for id in np.random.default_rng(0).permutation(dataset.ids(None))[wanted])
    table, turns = Table(ROWS), 0
    for chain in tqdm(chains, "Chains"):
        turns += len(chain)
        for case in cases_of(chain, dataset, "lpips" if options.lpips else "image"):
            if not options.lpips:
                table.add(case, ("overall", "IF"))
            elif list(table.ops.values()).count(case.op) < options.lpips and not (case.new and case.box_like):
                table.add(case, ("overall", "IF", "lpips_edit"))
    if options.out:
        options.out.write_text(json.dumps({"ops": table.ops, "scores": table.scores}))
    print(f"{len(table.ops)} of {turns} turns were scored.", *text(table), sep="\n")
    raise SystemExit(not all(holds for *_, holds in requirements(table)))


if __name__ == "__main__":
    main()
