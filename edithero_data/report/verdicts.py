"""Why a turn scored as it did, and where a method's points went, from the factors whose product is the score."""

from collections.abc import Mapping

import numpy as np

from edithero_data.report.entries import BoardEntry

# What the points that a factor cost are called.
CAUSES = {
    "progress": "No progress",
    "part_shape": "Part's shape",
    "part_placement": "Part's place",
    "part_colour": "Part's colour",
    "kept_shape": "Rest's shape",
    "kept_colour": "Rest's colour",
}
UNDELIVERED, NOTHING_TO_DO = "Not delivered", "Nothing left to do"
_GOOD, _FAIR, _POOR, _NONE = 0.9, 0.7, 0.35, 0.1  # a factor below the first is worth a word
_SLIGHT = {
    "progress": "not quite finished",
    "part_shape": "shape slightly off",
    "part_placement": "slightly misplaced",
    "part_colour": "colour slightly off",
    "kept_shape": "slightly changed the rest",
    "kept_colour": "slightly recoloured the rest",
}


def verdict(op: str, factors: Mapping[str, float]) -> str:
    """A delivered turn in a few words, such as "right part, misplaced". A factor that does not apply is left out."""
    faults = [_fault_of_edit(op, factors)]
    if factors.get("kept_shape", 1) < 0.8 and not faults[0].endswith("elsewhere"):
        faults.append("changed the rest")
    if factors.get("kept_colour", 1) < 0.8:
        faults.append("recoloured the rest")
    if not any(faults):
        weakest = min(factors, key=factors.__getitem__)
        return "right" if np.prod(list(factors.values())) >= _GOOD else f"nearly right: {_SLIGHT[weakest]}"
    return "; ".join([faults[0] or "edit made", *faults[1:]])


def _fault_of_edit(op: str, factors: Mapping[str, float]) -> str:
    progress, shape, placement, colour = (factors.get(key, 1) for key in list(CAUSES)[:4])
    if op == "remove":
        return "not removed" if progress < _NONE else "partly removed" if progress < 0.8 else ""
    if op == "retexture":
        if shape < _FAIR:
            return "damaged the part"
        if progress < _NONE:
            return "not given the new colours"
        return "wrong colour" if colour < _POOR else "colours partly right" if colour * progress < 0.8 else ""
    if shape == 0:
        return (
            "no part made"
            if factors.get("kept_shape", 1) > 0.95
            else "no part where it belongs, but a change elsewhere"
        )
    words = []
    if shape < _FAIR:
        words.append("wrong shape" if shape < _POOR else "rough shape")
    if placement < 0.8 and shape >= _POOR:
        words.append("misplaced" if words else "right part, misplaced")
    if colour < _FAIR and shape >= _POOR:
        words.append("wrong colour" if words else "right part, wrong colour")
    if progress < _NONE and shape >= _POOR:
        words.append("no nearer the target than its input")
    elif progress < _FAIR and not words:
        words.append("little nearer the target than its input")
    return ", ".join(words)


def turn_verdicts(entry: BoardEntry) -> list[str]:
    """One for each row of the entry's first seed. Empty where the result has no factors, as under edithero-1."""
    factors = {key: entry.values(key)[0].tolist() for key in CAUSES}
    found = []
    for row, op in enumerate(entry.result.turns["op"].to_pylist()):
        defined = {key: values[row] for key, values in factors.items() if not np.isnan(values[row])}
        if not entry.delivered[0, row]:
            found.append(UNDELIVERED.lower())
        elif entry.values("nothing_to_do")[0, row] == 1:
            found.append("nothing was left to do")
        elif np.isnan(entry.values(entry.deciding_key)[0, row]) or not defined:
            found.append("")
        else:
            found.append(verdict(op, defined))
    return found


def lost_points(entry: BoardEntry) -> dict[str, float]:
    """The part of 1 - the strict mean that each cause cost. Empty if the result has no factors.

    A turn's loss is split among its factors by their Shapley values: what each costs, averaged over every order in
    which they could be multiplied. Where no part was made, the factors of the part are not blamed as well.
    """
    scores = entry.values(f"strict_{entry.deciding_key}")
    if "progress" not in entry.result.turns.column_names or np.isnan(scores).all():
        return {}
    keys = [key for key in CAUSES if entry.deciding_key == "overall" or not key.endswith("colour")]
    factors = {key: np.nan_to_num(entry.values(key), nan=1.0) for key in keys}
    ops = np.array(entry.result.turns["op"].to_pylist())
    idle = np.where(
        ops == "retexture", (factors["progress"] == 0) & (factors["part_shape"] >= _FAIR), factors["part_shape"] == 0
    )
    for key in keys[1:]:
        if key.startswith("part_"):
            factors[key][idle] = 1
    factors["progress"][idle] = 0

    # A factor's Shapley value is its loss times the integral of the others, faded in. Three nodes make that exact.
    nodes, weights = np.polynomial.legendre.leggauss(3)
    faded = {key: 1 - np.multiply.outer(1 - values, (nodes + 1) / 2) for key, values in factors.items()}
    finished = entry.values("nothing_to_do") == 1
    losses = {UNDELIVERED: ~entry.delivered, NOTHING_TO_DO: finished}
    for key in keys:
        others = np.prod([faded[other] for other in keys if other != key], 0) @ weights / 2
        losses[CAUSES[key]] = (1 - factors[key]) * others * (entry.delivered & ~finished)
    return {cause: float(values[~np.isnan(scores)].mean()) for cause, values in losses.items()}
