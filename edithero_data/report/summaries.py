"""The tables of a report, by the file name that each gets in a paper's folder."""

import numpy as np

from edithero_data.core.tables import Cell, Table, Tagged
from edithero_data.dataset.chain import FAMILIES, OPERATIONS
from edithero_data.report.boards import Board, boards, page_table, tagged
from edithero_data.report.comparison import compare_entries
from edithero_data.report.contents import Contents
from edithero_data.report.entries import DECIDING_KEYS, PAPER_KEYS, BoardEntry, label
from edithero_data.report.verdicts import CAUSES, NOTHING_TO_DO, UNDELIVERED, lost_points

BREAKDOWNS = {"op": "operation", "family": "family", "end_state": "end state", "turn": "turn", "length": "chain length"}
VIEW_KEYS = {"psnr_edit": "PSNR", "ssim_edit": "SSIM", "lpips_edit": "LPIPS", "dino_edit": "DINO"}
_GROUP_NAMES = {
    "op": {op: op for op in OPERATIONS},
    "family": {letter: f"{letter}: {name}" for letter, name in FAMILIES.items()},
}
_STRICT = "Strict means count an undelivered turn as 0."

PUBLISHED = Table(
    "Published by the EditHero authors",
    ["Method", "IF", "CC_0", "IF in the paper, where it differs"],
    [
        ["Opus 5.5", 0.62, 0.95, None],
        ["Astra", 0.55, 0.95, 0.53],
        ["Fable 5.1", 0.54, 0.94, 0.52],
        ["Sol 6", 0.43, 0.93, 0.42],
        ["DeepSeek V4.1 Flash", 0.42, 0.90, None],
        ["VoxHammer", 0.37, 0.48, 0.36],
        ["Nano3D", 0.34, 0.73, None],
        ["GLM 5.3 Flash", 0.26, 0.89, None],
        ["3DEditFormer", 0.21, 0.54, None],
        ["PartFlow", 0.13, 0.66, None],
    ],
    "IF and CC_0 are from the project page of EditHero (arXiv 2610.02298). The page and the paper disagree on four "
    "values of IF, which the page gives as 0.546, 0.543, 0.433 and 0.366; the paper's side is second-hand. Astra and "
    "Sol ran through a stock coding agent at medium effort. The authors used their own scorer, on 55 chains and 416 "
    "turns whose ids are not published and which are not the subset mini, so these figures do not rank against "
    "scores from this package.",
    digits=2,
)


def all_tables(contents: Contents, published: bool) -> dict[str, Table]:
    tables = {}
    for board in boards(contents):
        tables[board.name] = page_table(board)
        tables[leads_name(board)] = _leads(board)
    tables |= {"points": _points(contents), "views": _views(contents), "reset": _resets(contents)}
    tables |= {f"by-{name}": _breakdown(contents, name) for name in BREAKDOWNS}
    tables |= {"seeds": _seeds(contents), "scores": _every_score(contents)}
    tables |= {"methods": _records(contents), "provenance": _provenance(contents)}
    if published:
        tables["published"] = PUBLISHED
    return {name: table for name, table in tables.items() if table.rows}


def leads_name(board: Board) -> str:
    return board.name.replace("leaderboard", "differences")


def _table(
    like: BoardEntry, title: str, columns: list[str], rows: list[list[Cell]], note: str, digits: int = 3
) -> Table:
    """Every table says if its data is the starter set, since it may be pasted by itself."""
    return Table(title, columns, rows, f"{note} {like.summary['dataset']['notice'] or ''}".strip(), digits)


def _leads(board: Board) -> Table:
    rows: list[list[Cell]] = []
    for found in board.leads:
        if lead := found.differences.get(board.key):
            answer = "too few hosts" if lead.interval is None else "yes" if lead.sign > 0 else "not clear"
            beside = (found.differences.get(key) for key in ("IF", "CC_0"))
            rows.append(
                [found.a, found.b, lead.estimate, answer, *(other.estimate if other else None for other in beside)]
            )
    note = (
        "Each method against the next in rank, and the last against the no-op: paired differences of strict values, "
        f"with 95% intervals. The lead is in {label(board.key).lower()}."
    )
    columns = ["Method", "Next", "Lead", "Real", "In strict IF", "In strict CC_0"]
    return _table(board.entries[0], "Is the lead real?", columns, rows, note)


def _points(contents: Contents) -> Table:
    lost = {entry: found for entry in contents.methods if (found := lost_points(entry))}
    causes = [
        cause for cause in (UNDELIVERED, NOTHING_TO_DO, *CAUSES.values()) if any(cause in f for f in lost.values())
    ]
    rows: list[list[Cell]] = [[entry.name, entry.standing, *map(found.get, causes)] for entry, found in lost.items()]
    note = "The score that ranks each method, and what each cause took from a perfect 1. A row adds up to 1."
    return _table(contents.entries[0], "Where the points went", ["Method", "Score", *causes], rows, note)


def groups(contents: Contents, breakdown: str) -> dict[str | int, np.ndarray]:
    """A breakdown's groups in order: each one's name, and a mask of its rows."""
    turns = contents.entries[0].result.turns
    if breakdown == "end_state":
        last = turns["turn"].to_numpy() == turns["length"].to_numpy()
        return {name: rows for name, rows in (("earlier turns", ~last), ("last turn", last)) if rows.any()}
    values = np.array(turns[breakdown].to_pylist())
    present = np.unique(values).tolist()
    known = {value: name for value, name in _GROUP_NAMES.get(breakdown, {}).items() if value in present}
    names = known | {value: value for value in present if value not in known}
    return {name: values == value for value, name in names.items()}


def _headline(contents: Contents) -> list[str]:
    """The columns of our scores that these results have, then the paper's."""
    ours = [f"strict_{key}" for key in DECIDING_KEYS if contents.defines(f"strict_{key}")]
    return [*ours[:2], *PAPER_KEYS]


def _breakdown(contents: Contents, breakdown: str) -> Table:
    names = _headline(contents)
    names += [name for name in ("strict_AF", "iou") if name not in names and contents.defines(name)]
    rows: list[list[Cell]] = []
    for group, mask in groups(contents, breakdown).items():
        for entry in contents.methods or contents.shown:
            counts = int(mask.sum()), int(entry.delivered[:, mask].sum()) // len(entry.results)
            rows.append([group, entry.name, *counts, *(entry.mean(name, mask) for name in names)])
    columns = [BREAKDOWNS[breakdown].capitalize(), "Method", "Turns", "Delivered", *map(label, names)]
    return _table(contents.entries[0], f"By {BREAKDOWNS[breakdown]}", columns, rows, _STRICT)


def _seeds(contents: Contents) -> Table:
    names = _headline(contents)
    rows: list[list[Cell]] = [
        [entry.name, str(seed), *(BoardEntry(entry.name, (result,)).mean(name) for name in names)]
        for entry in contents.methods
        for seed, result in zip(entry.seeds, entry.results)
        if len(entry.results) > 1
    ]
    return _table(contents.entries[0], "By seed", ["Method", "Seed", *map(label, names)], rows, _STRICT)


def _views(contents: Contents) -> Table:
    keys = [key for key in VIEW_KEYS if contents.defines(f"{key}_cond")]
    views = {"cond": "conditioning", "heldout": "held out"}
    columns = ["Method", *(f"{VIEW_KEYS[key]}, {name}" for key in keys for name in views.values())]
    rows: list[list[Cell]] = [
        [entry.name, *(entry.estimate(f"{key}_{view}") for key in keys for view in views)]
        for entry in contents.shown
        if keys and entry.has(f"{keys[0]}_cond")
    ]
    note = "In the edit region. A method is given view 0; views 1 to 3 are held out."
    return _table(contents.entries[0], "Conditioning and held-out views", columns, rows, note)


def _resets(contents: Contents) -> Table:
    rows: list[list[Cell]] = [
        [own.name, label(f"strict_{key}"), found.b, found.a, found.estimate]
        for own, reset in contents.reset_pairs
        for key, found in compare_entries(reset, own).differences.items()
        if key in (*DECIDING_KEYS, *PAPER_KEYS)
    ]
    note = "A reset run starts each turn from the true state, so its gain is what a method loses to its own errors."
    columns = ["Method", "Score", "Self-rollout", "Reset", "Gain"]
    return _table(contents.entries[0], "Self-rollout and reset", columns, rows, note)


def _every_score(contents: Contents) -> Table:
    keys = dict.fromkeys(key for entry in contents.entries for key in entry.summary["means"])
    rows: list[list[Cell]] = [
        [key, *(entry.estimate(key) for entry in contents.shown)]
        for key in keys
        if contents.defines(key) and not key.endswith(("_cond", "_heldout"))
    ]
    note = "Means over the n delivered turns where each is defined, with 95% intervals. "
    if contents.shown[-1].has("fscore"):
        note += "The oracle's fscore, chamfer and hd95 are the floor that sampling leaves."
    else:
        note += "The baselines have only the scores that every result records of them; --baselines scores them in full."
    columns = ["Score", *(entry.name for entry in contents.shown)]
    return _table(contents.entries[0], "Every score", columns, rows, note, digits=4)


def _records(contents: Contents) -> Table:
    rows: list[list[Cell]] = []
    for entry in (entry for group in (contents.entries, *contents.others) for entry in group if not entry.reference):
        run, record = entry.summary["run"] or {}, entry.packs[0].record if entry.packs else None
        state = {True: "yes", False: "no", None: "not stated"}[run.get("keeps_state")]
        link = Tagged(record["link"], link=record["link"]) if record and record["link"] else None
        training = (record and record["training_data"]) or "not stated"
        rows.append([tagged(entry), training, ", ".join(run.get("privileged") or ()) or "none", state, link])
    columns = ["Method", "Training data", "Privileges", "Keeps state between turns", "Link"]
    return Table("What the methods' authors state", columns, rows, "Verifying a pack checks its scores, not these.")


def _provenance(contents: Contents) -> Table:
    rows: list[list[Cell]] = []
    for entry in (entry for group in (contents.entries, *contents.others) for entry in group):
        for summary in (result.summary for result in entry.results):
            tools = ", ".join(filter(None, [summary["renderer"], *summary["models"].values()])) or "none"
            made = entry.protocol, summary["dataset"]["origin"], summary["subset"], tools, summary["settings"]["frame"]
            seed = None if summary["seed"] is None else str(summary["seed"])
            rows.append(
                [entry.name, seed, entry.track, *made, summary["package_version"], summary["turns_with_warnings"]]
            )
    columns = ["Method", "Seed", "Track", "Protocol", "Data", "Subset", "Renderer and models", "Frame", "Version"]
    return Table("How each result was scored", [*columns, "Turns with warnings"], rows)
