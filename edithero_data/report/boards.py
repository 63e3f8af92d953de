"""Leaderboards: which methods rank against each other, and their tables for a page and for a paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from edithero_data.core.errors import EditHeroError, check_choice
from edithero_data.core.statistics import MIN_CLUSTERS
from edithero_data.core.tables import Cell, Estimate, Table, Tagged, counted
from edithero_data.report.comparison import Comparison, compare_entries
from edithero_data.report.contents import Contents, references
from edithero_data.report.entries import DECIDING_KEYS, MAIN_TRACK, PAPER_KEYS, BoardEntry, cautions, chains_of, label
from edithero_data.scoring.keys import STRICT_KEYS, score_keys
from edithero_data.scoring.protocol import PROTOCOL

COUNTS = {"turns": "Turns", "chains": "Chains", "seeds": "Seeds"}
COSTS = {"seconds": ["seconds"], "calls": ["calls"], "tokens": ["input_tokens", "output_tokens"]}
INTERVALS = ("first", "all", "none")
_LOWER_IS_BETTER = ("chamfer", "hd95", "lpips", "holes", "loose_pieces", "displacement", "outside", "nothing_to_do")
_TRACKS = {
    MAIN_TRACK: "Each turn starts from the method's own last output, so its errors add up.",
    "reset": "Each turn starts from the true previous state, so errors do not add up.",
    "privileged": "These methods were given more than the instruction and the target picture, such as a mask.",
    "aligned": "Each output was fitted to the true state before it was scored.",
}


@dataclass(frozen=True)
class Board:
    """Methods that were scored in the same way on the same chains, under the same rules."""

    name: str  # of its file
    title: str
    description: str
    key: str  # whose strict mean ranks it
    methods: list[BoardEntry]  # best first
    baselines: list[BoardEntry]

    @property
    def entries(self) -> list[BoardEntry]:
        return self.methods + self.baselines

    @property
    def ranked(self) -> bool:
        return bool(self.methods) and self.methods[0].verified is not False

    @property
    def default_columns(self) -> list[str]:
        """Ours, then the paper's. AF stands in for colour where there is no `overall`."""
        ours = ["overall", "edit_score"] if self.key == "overall" else ["edit_score", "AF"]
        strict = [f"strict_{key}" for key in ours if key == self.key or self.entries[0].has(f"strict_{key}")]
        return [*strict, *PAPER_KEYS]

    @property
    def leads(self) -> list[Comparison]:
        """Each method against the next, and the last against the no-op."""
        return [compare_entries(*pair) for pair in pairwise([*self.methods, self.baselines[0]])] if self.ranked else []


def boards(contents: Contents) -> list[Board]:
    """One for each set of comparable results, each track in it, and each deciding score."""
    found: list[Board] = []
    for number, group in enumerate((contents.entries, *contents.others), 1):
        methods = [entry for entry in group if entry.reference is None]
        runs = [list(run) for _, run in groupby(methods, lambda entry: (entry.track, entry.deciding_key))]
        for run in runs or [[]]:
            like = (run or group)[0]
            track = like.track if run else MAIN_TRACK
            marks = _marks(like, contents, group)
            name = "-".join(filter(None, ["leaderboard", "" if track == MAIN_TRACK else track, *marks]))
            if any(board.name == name for board in found):
                name += f"-set-{number}"
            title = ", ".join([track.capitalize().replace("+", ", "), *marks.values()])
            rules = " ".join(_TRACKS.get(part, "") for part in track.split("+"))
            baselines = references(like, group + (contents.scored if number == 1 else []))
            found.append(Board(name, title, rules, like.deciding_key, run, baselines))
    return found


def _marks(entry: BoardEntry, contents: Contents, group: list[BoardEntry]) -> dict[str, str]:
    """What sets a board apart, as pieces of its file's name and of its title."""
    marks, main = {}, contents.entries[0]
    if entry.summary["subset"] or entry.summary["chains"].keys() != main.summary["chains"].keys():
        marks["mini" if entry.summary["subset"] == "mini" else "subset"] = f"on {chains_of(entry)}"
    if entry.protocol != PROTOCOL.id:
        is_mixed = entry.protocol != main.protocol
        marks["earlier" if is_mixed else ""] = f"protocol {entry.protocol}"
    elif entry.summary["settings"]["metrics"] == "geometry":
        is_mixed = any(other.deciding_key == "overall" and other.track == entry.track for other in group)
        marks["geometry" if is_mixed else ""] = "geometry only"
    if entry.verified is False:
        marks["failed"] = "failed verification"
    return marks


def page_table(board: Board) -> Table:
    """With every interval and count, coverage and cost."""
    scores = board.default_columns
    seeds = ["seeds"] if any(len(entry.results) > 1 for entry in board.methods) else []
    costs = [name for name in COSTS if any(_cost(entry, name) for entry in board.methods) or name == "seconds"]
    names = [*scores, *seeds, "turns", "chains", *costs]
    rows = _rows(board, names, scores, 3)
    for row, entry in zip(rows, board.entries):
        is_ranked = board.ranked and entry in board.methods
        row[:0] = [
            1 + sum(other.standing > entry.standing for other in board.methods) if is_ranked else None,
            tagged(entry),
        ]
    notes = [
        f"Ranked by {label(f'strict_{board.key}').lower()}, which counts an undelivered turn as 0.",
        "The means that are not strict are over the n delivered turns where they are defined.",
        f"Brackets are 95% intervals over hosts{' and seeds' if seeds else ''}, given from {MIN_CLUSTERS} hosts up.",
        "± is the standard deviation over seeds." if seeds else "",
        "Turns are those delivered, and chains those completed.",
    ]
    columns = ["Rank", "Method", *(_heading(name, board) for name in names)]
    return Table(board.title, columns, rows, _note(notes, [board]), rules=[len(board.methods)] if board.methods else [])


def paper_table(
    sections: Sequence[Board], columns: Sequence[str] = (), intervals: str = "first", digits: int = 3
) -> Table:
    """One line for each method, and a section for each board. They must share their chains and protocol."""
    check_choice("choice of intervals", intervals, INTERVALS)
    first = sections[0]
    names = [_column(name, sections) for name in columns] or first.default_columns
    scores = [name for name in names if name not in COUNTS | COSTS]
    bracketed = {"first": scores[:1], "all": scores, "none": []}[intervals]
    parts = [replace(board, baselines=[]) for board in sections if board.methods]
    if first.baselines:
        parts.append(replace(first, methods=[]))
    rows: list[list[Cell]] = []
    rules = []
    for part in parts:
        rules.append(len(rows))
        for entry, row in zip(part.entries, _rows(part, names, bracketed, digits)):
            cells = [replace(cell, count=None) if isinstance(cell, Estimate) else cell for cell in row]
            rows.append([entry.name + ("" if entry.delivered.all() else "†"), *cells])
    methods = [entry for board in sections for entry in board.methods]
    seeds = sorted({len(entry.results) for entry in methods} - {1})
    like, printed = first.entries[0], [cell for row in rows for cell in row]
    notes = [
        f"Protocol {like.protocol}, on {chains_of(like)} and {counted(len(like.result.turns), 'turn')}.",
        "Strict means count an undelivered turn as 0." if any(name.startswith("strict_") for name in names) else "",
        "Brackets are 95% intervals." if any(isinstance(cell, Estimate) and cell.interval for cell in printed) else "",
        f"± is the standard deviation over {' or '.join(map(str, seeds))} seeds." if seeds else "",
        ""
        if all(entry.delivered.all() for entry in methods)
        else "† Incomplete; other means leave out the lost turns.",
    ]
    headings = ["Method", *(_heading(name, first) + {1: " ↑", -1: " ↓", 0: ""}[_direction(name)] for name in names)]
    title = first.title if len(sections) == 1 else "Results by track"
    return Table(
        title, headings, rows, _note(notes, sections), digits, rules[1:], f"tab:{first.name.replace('+', '-')}"
    )


def tagged(entry: BoardEntry) -> Tagged:
    remarks, warnings = [], []
    if entry.reference:
        remarks.append("baseline")
    if entry.verified:
        remarks.append("verified")
    elif entry.packs:
        warnings.append("not verified" if entry.verified is None else "failed verification")
    if not entry.delivered.all():
        warnings.append(f"incomplete: {min(max(1 - entry.delivered.mean(), 0.01), 1):.0%} of turns lost")
    if any(result.summary["frame_warning"] for result in entry.results):
        warnings.append("wrong frame?")
    return Tagged(entry.name, remarks, warnings, entry.packs[0].record["link"] if entry.packs else None)


def _column(name: str, sections: Sequence[Board]) -> str:
    """The column that a user's name for it means. Scores that rank are always strict, since giving up must not pay."""
    known = [*score_keys("all"), *(f"strict_{key}" for key in STRICT_KEYS), *COUNTS, *COSTS]
    spelled = {key.lower(): key for key in known}.get(name.strip().lower())
    if spelled is None:
        raise EditHeroError(
            f"There is no column {name!r}. Name scores as summary.json does, such as overall, IF, CC_0, strict_IF "
            f"and lpips_edit, or any of {', '.join(COUNTS | COSTS)}."
        )
    column = f"strict_{spelled}" if spelled in DECIDING_KEYS else spelled
    tables = [entry.result.turns for board in sections for entry in board.entries]
    if column not in COUNTS | COSTS and not any(column in turns.column_names for turns in tables):
        raise EditHeroError(f"None of these results has {spelled}. Score them again, with the --metrics that gives it.")
    return column


def _rows(board: Board, names: Sequence[str], bracketed: Sequence[str], digits: int) -> list[list[Cell]]:
    """The best method of each score is marked, and so is any that ties with it as printed."""
    columns: list[Sequence[Cell]] = []
    for name in names:
        if name in COUNTS | COSTS:
            columns.append([_cost(entry, name) if name in COSTS else _count(entry, name) for entry in board.entries])
            continue
        cells = [entry.estimate(name) if name in bracketed else entry.mean(name) for entry in board.entries]
        sign = _direction(name) if board.ranked else 0
        rivals = {
            i: sign * round(c.value, digits) for i, c in enumerate(cells[: len(board.methods)]) if c.value is not None
        }
        best = [i for i in rivals if sign and len(rivals) > 1 and rivals[i] == max(rivals.values())]
        columns.append([replace(cell, best=i in best) for i, cell in enumerate(cells)])
    return [list(row) for row in zip(*columns)]


def _direction(name: str) -> int:
    """1 if higher is better, -1 if lower is, and 0 if neither."""
    if name in COUNTS | COSTS or name == "change_ratio":
        return 0
    return -1 if name.startswith(_LOWER_IS_BETTER) else 1


def _heading(name: str, board: Board) -> str:
    if name in ("turns", "chains"):
        return f"{COUNTS[name]} of {dict(board.entries[0].summary['coverage'])[name]:,}"
    return f"{name.capitalize()} per edit" if name in COSTS else COUNTS.get(name) or label(name)


def _count(entry: BoardEntry, name: str) -> int:
    """Turns delivered and chains completed are those of an average seed, rounded down."""
    if name == "seeds":
        return len(entry.results)
    coverage, seeds = [result.summary["coverage"] for result in entry.results], len(entry.results)
    if entry.delivered.all():
        return coverage[0]["turns"] if name == "turns" else coverage[0]["chains"]
    return sum(each["turns_delivered"] if name == "turns" else each["chains_completed"] for each in coverage) // seeds


def _cost(entry: BoardEntry, name: str) -> Estimate | None:
    """Per edit, to three significant digits; None unless run.json gives a positive total and the number of edits."""
    total = edits = 0.0
    for result in entry.results:
        given = (result.summary["run"] or {}).get("cost") or {}
        cost = {key: value for key, value in given.items() if isinstance(value, int | float) and value > 0}
        if (spent := sum(cost.get(key, 0) for key in COSTS[name])) and "edits" in cost:
            total, edits = total + spent, edits + cost["edits"]
    if not total:
        return None
    each = total / edits
    return Estimate(each, digits=min(max(2 - math.floor(math.log10(each)), 0), 3))


def _note(sentences: list[str], sections: Sequence[Board]) -> str:
    """A table may be pasted by itself, so it says if its data is the starter set, and what else calls for caution."""
    origin = sections[0].entries[0].summary["dataset"]["notice"]
    warnings = [text for board in sections for entry in board.methods for text in cautions(entry)]
    return " ".join(filter(None, [*sentences, origin, *warnings]))
