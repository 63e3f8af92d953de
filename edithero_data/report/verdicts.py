"""Why a turn scored as it did, and where a method's points went, from the factors whose product is the score."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from edithero_data.report.entries import DECIDING_KEYS, BoardEntry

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
_GOOD, _FAULTY, _FAIR, _POOR, _NONE = 0.9, 0.8, 0.7, 0.35, 0.1  # grades of a factor
_SAME = 0.99  # a turn whose CC_prev or AC_prev is above this left the rest as it found it
# For each factor of the rest: the score that compares it with the method's own input, and the words for fresh harm.
_REST = {"kept_shape": ("CC_prev", "changed the rest"), "kept_colour": ("AC_prev", "recoloured the rest")}
_EARLIER = "earlier damage remains"
_SLIGHT = {
    "progress": "not quite finished",
    "part_shape": "shape slightly off",
    "part_placement": "slightly misplaced",
    "part_colour": "colour slightly off",
    "kept_shape": "slightly changed the rest",
    "kept_colour": "slightly recoloured the rest",
}


def turn_scores(entry: BoardEntry) -> tuple[np.ndarray, np.ndarray]:
    """For each row of its first seed, the first strict deciding score that is defined, and that score's key."""
    values = np.array([entry.values(f"strict_{key}")[0] for key in DECIDING_KEYS])
    first = np.isnan(values).argmin(0)
    return values[first, np.arange(len(first))], np.array(DECIDING_KEYS)[first]


def turn_verdicts(entry: BoardEntry) -> list[str]:
    """One for each row of the entry's first seed. Empty where the result has no factors, as under edithero-1."""
    factors = {key: _factor(entry, key)[0].tolist() for key in CAUSES}
    inherited = {key: _inherited(entry, key) for key in _REST}
    untouched = _untouched(entry)[0]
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
            found.append(verdict(op, defined, untouched[row], [key for key in _REST if inherited[key][row]]))
    return found


def _inherited(entry: BoardEntry, key: str) -> np.ndarray:
    """(turns,) bool: the rest was harmed before this turn, which left it alone or made it no worse."""
    factor = entry.values(key)[0]
    earlier, left_alone = np.roll(factor, 1), entry.values(_REST[key][0])[0] > _SAME
    has_own_input = (entry.result.turns["turn"].to_numpy() > 1) & (not entry.summary["settings"]["reset"])
    return has_own_input & (earlier < _GOOD) & (left_alone | (factor >= _GOOD * earlier))


def _factor(entry: BoardEntry, key: str) -> np.ndarray:
    """(seeds, turns) of a factor of the score that ranks the entry. `overall` has a progress of its own."""
    return entry.values("progress_with_colour" if key == "progress" and entry.deciding_key == "overall" else key)


def _untouched(entry: BoardEntry) -> np.ndarray:
    """(seeds, turns) bool: a replacement that made no progress, and changed no cell of the edit region."""
    replacements = np.array(entry.result.turns["op"].to_pylist()) == "replace"
    return replacements & (_factor(entry, "progress") == 0) & np.isnan(entry.values("edit_precision"))


def verdict(op: str, factors: Mapping[str, float], untouched: bool = False, inherited: Collection[str] = ()) -> str:
    """A delivered turn in a few words, such as "right part, misplaced".

    Args:
        op: The turn's operation.
        factors: Those that apply to the turn.
        untouched: The part that was to be replaced kept its shape.
        inherited: The factors of the rest that are low only because of an earlier turn.
    """
    harmed = [key for key in _REST if factors.get(key, 1) < _FAULTY]
    of_rest = [_REST[key][1] for key in harmed if key not in inherited]
    if harmed and not of_rest:
        of_rest = [_EARLIER]
    if op == "remove":
        of_edit = _fault_of_removal(factors)
    elif op == "retexture":
        of_edit = _fault_of_retexture(factors)
    elif untouched:
        of_edit = "not replaced"
    elif factors["part_shape"] == 0 and factors["kept_shape"] < 0.95 and "kept_shape" not in inherited:
        return "no part where it belongs, but a change elsewhere"
    else:
        of_edit = _fault_of_new_part(factors)
    if of_edit or of_rest:
        return "; ".join([of_edit or "edit made", *of_rest])
    score = math.prod(factors.values())
    if score >= _GOOD:
        return "right"
    weakest = min(factors, key=factors.__getitem__)
    fault = _EARLIER if weakest in inherited else _SLIGHT[weakest]
    return f"nearly right: {fault}" if score >= _FAIR else f"roughly right: {fault}"


def _fault_of_removal(factors: Mapping[str, float]) -> str:
    if factors["progress"] < _NONE:
        return "not removed"
    return "partly removed" if factors["progress"] < _FAULTY else ""


def _fault_of_retexture(factors: Mapping[str, float]) -> str:
    progress, colour = factors["progress"], factors.get("part_colour", 1)
    if factors["part_shape"] < _FAIR:
        return "damaged the part"
    if progress < _NONE:
        return "not given the new colours"
    if progress < _POOR:
        return "wrong colour"
    return "colours partly right" if colour * progress < _FAULTY else ""


def _fault_of_new_part(factors: Mapping[str, float]) -> str:
    shape = factors["part_shape"]
    if shape == 0:
        return "no part made"
    if shape < _POOR:
        return "wrong shape"
    if factors["progress"] < _NONE:
        return "no nearer the target than its input"
    faults = []
    if factors.get("part_placement", 1) < _FAULTY:
        faults.append("misplaced")
    if factors.get("part_colour", 1) < _FAIR:
        faults.append("wrong colour")
    if shape < _FAIR:
        return ", ".join(["rough shape", *faults])
    if faults:
        return ", ".join(["right part", *faults])
    return "little nearer the target than its input" if factors["progress"] < _FAIR else ""


def lost_points(entry: BoardEntry) -> dict[str, float]:
    """The part of 1 - the strict mean that each cause cost. Empty if the result has no factors.

    A turn's loss is split among its factors by their Shapley values: what each costs, averaged over every order in
    which they could be multiplied. Where the edit was not tried, the factors of the part are not blamed as well.
    """
    scores = entry.values(f"strict_{entry.deciding_key}")
    if "progress" not in entry.result.turns.column_names or np.isnan(scores).all():
        return {}
    keys = [key for key in CAUSES if entry.deciding_key == "overall" or not key.endswith("colour")]
    factors = {key: np.nan_to_num(_factor(entry, key), nan=1.0) for key in keys}
    retextures = np.array(entry.result.turns["op"].to_pylist()) == "retexture"
    unpainted = (factors["progress"] == 0) & (factors["part_shape"] >= _FAIR)
    idle = np.where(retextures, unpainted, (factors["part_shape"] == 0) | _untouched(entry))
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
