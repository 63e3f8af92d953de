"""The tables of a report, by the file name that each gets in a paper's folder."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from edithero_data.core.tables import Cell, Estimate, Table
from edithero_data.dataset.chain import FAMILIES, OPERATIONS
from edithero_data.report.comparison import cautions, compare_entries
from edithero_data.report.contents import Contents, references
from edithero_data.report.entries import MAIN_TRACK, BoardEntry, label
from edithero_data.scoring.protocol import PROTOCOL

BREAKDOWNS = {"op": "operation", "family": "family", "end_state": "end state", "turn": "turn", "length": "chain length"}
VIEW_KEYS = {"psnr_edit": "PSNR", "ssim_edit": "SSIM", "lpips_edit": "LPIPS", "dino_edit": "DINO"}
_GROUP_NAMES = {
    "op": {op: op for op in OPERATIONS},
    "family": {letter: f"{letter}: {name}" for letter, name in FAMILIES.items()},
    "end_state": {"earlier": "earlier turns", "final": "last turn"},
}
_COSTS = {
    "Seconds per edit": ["seconds"],
    "Calls per edit": ["calls"],
    "Tokens per edit": ["input_tokens", "output_tokens"],
}
_STRICT = "Strict means count an undelivered turn as 0."

PUBLISHED = Table(
    "Published by the EditHero authors",
    ["Method", "IF", "CC_0"],
    [
        ["Opus 5.5", 0.62, 0.95],
        ["Astra", 0.55, 0.95],
        ["Fable 5.1", 0.54, 0.94],
        ["Sol 6", 0.43, 0.93],
        ["DeepSeek V4.1 Flash", 0.42, 0.90],
        ["VoxHammer", 0.37, 0.48],
        ["Nano3D", 0.34, 0.73],
        ["GLM 5.3 Flash", 0.26, 0.89],
        ["3DEditFormer", 0.21, 0.54],
        ["PartFlow", 0.13, 0.66],
    ],
    "From the project page of EditHero (arXiv 2610.02298). The authors used their own scorer, on a subset of 55 chains "
    "and 416 turns whose ids are not published, so these figures do not rank against scores from this package.",
    digits=2,
)


def all_tables(contents: Contents, published: bool) -> dict[str, Table]:
    tables = leaderboards(contents) | {
        "differences": _neighbours(contents),
        "views": _views(contents),
        "reset": _resets(contents),
    }
    tables |= {f"by-{name}": _breakdown(contents, name) for name in BREAKDOWNS}
    tables |= {"scores": _every_score(contents), "provenance": _provenance(contents)}
    return {name: table for name, table in tables.items() if table.rows} | (
        {"published": PUBLISHED} if published else {}
    )


def leaderboards(contents: Contents) -> dict[str, Table]:
    """One table for each set of comparable results and each track in it."""
    tables = {}
    for number, group in enumerate((contents.entries, *contents.others), 1):
        methods = [entry for entry in group if entry.reference is None]
        for track in dict.fromkeys(entry.track for entry in methods) or [MAIN_TRACK]:
            ranked = [entry for entry in methods if entry.track == track]
            baselines = references((ranked or group)[0], group + (contents.scored if number == 1 else []))
            name = "leaderboard" if track == MAIN_TRACK else f"leaderboard-{track}"
            title = track.capitalize().replace("+", ", ")
            if number > 1:
                name, title = f"{name}-set-{number}", f"{title}, separate set {number}"
            tables[name] = _leaderboard(title, ranked, baselines)
    return tables


def _leaderboard(title: str, ranked: list[BoardEntry], baselines: list[BoardEntry]) -> Table:
    entries = ranked + baselines
    costs = [name for name in _COSTS if any(_cost(entry, name) for entry in ranked) or name.startswith("Seconds")]
    strict = ["edit_score", "AF"] if any(entry.strict("AF").value is not None for entry in entries) else ["edit_score"]
    means = ["IF", "CC_prev", "CC_0"]
    rows: list[list[Cell]] = [
        [
            1 + sum(other.standing > entry.standing for other in ranked) if entry in ranked else None,
            entry.name,
            *map(entry.strict, strict),
            *map(entry.mean, means),
            *(entry.summary["coverage"][count] for count in ("turns_delivered", "chains_completed")),
            *(_cost(entry, name) for name in costs),
        ]
        for entry in entries
    ]
    coverage = entries[0].summary["coverage"]
    columns = ["Rank", "Method", *(label(key, strict=True) for key in strict), *means]
    columns += [f"Turns of {coverage['turns']:,}", f"Chains of {coverage['chains']:,}", *costs]
    by = "edit score" if entries[0].strict("edit_score").value is not None else "AF"
    notes = [
        f"Ranked by strict {by}. {_STRICT} Other means are over the n delivered turns where they are defined.",
        f"Brackets are 95% intervals clustered by host, given from {PROTOCOL.min_hosts} hosts up.",
        "Turns are those delivered, and chains those completed.",
        "The baselines have voxel scores only."
        if "AF" in strict and "AF" not in baselines[-1].summary["strict"]
        else "",
        entries[0].summary["dataset"]["notice"],
        *(text for entry in ranked for text in cautions(entry)),
    ]
    return Table(title, columns, rows, " ".join(filter(None, notes)))


def _cost(entry: BoardEntry, name: str) -> int | float | None:
    """Per edit; None unless run.json gives a positive total and the number of edits."""
    given = (entry.summary["run"] or {}).get("cost") or {}
    cost = {key: value for key, value in given.items() if isinstance(value, int | float) and value > 0}
    total = sum(cost.get(key, 0) for key in _COSTS[name])
    if not (total and "edits" in cost):
        return None
    each = total / cost["edits"]
    return round(each) if each >= 100 else each


def _table(
    contents: Contents, title: str, columns: list[str], rows: list[list[Cell]], note: str, digits: int = 3
) -> Table:
    """Every table says if its data is the starter set, since it may be pasted by itself."""
    return Table(
        title, columns, rows, f"{note} {contents.entries[0].summary['dataset']['notice'] or ''}".strip(), digits
    )


def _neighbours(contents: Contents) -> Table:
    rows: list[list[Cell]] = []
    for a, b in pairwise(contents.methods):
        if a.track == b.track and (key := (found := compare_entries(a, b)).key):
            lead = found.differences[key]
            answer = "too few hosts" if lead.interval is None else "yes" if lead.sign > 0 else "not clear"
            rows.append([a.name, b.name, lead.estimate, answer])
    note = "Each method against the next in rank: the paired difference in the ranking score, with its 95% interval."
    return _table(contents, "Is the lead real?", ["Method", "Next", "Lead", "Real"], rows, note)


def groups(contents: Contents, breakdown: str) -> dict[str, str]:
    """A breakdown's groups in order, each with its name."""
    present = contents.entries[0].summary["breakdowns"][breakdown]
    if breakdown not in _GROUP_NAMES:
        return {group: group for group in sorted(present, key=int)}
    known = {group: name for group, name in _GROUP_NAMES[breakdown].items() if group in present}
    return known | {group: group for group in present if group not in known}


def _breakdown(contents: Contents, breakdown: str) -> Table:
    strict = [key for key in ("edit_score", "AF") if contents.defines(key)]
    means = ["IF", "CC_prev", "CC_0", "iou"]
    rows: list[list[Cell]] = []
    for group, name in groups(contents, breakdown).items():
        for entry in contents.methods or contents.shown:
            part = entry.summary["breakdowns"][breakdown][group]
            rows.append(
                [
                    *(int(name) if name.isdigit() else name, entry.name, part["turns"], part["turns_delivered"]),
                    *(Estimate(part["strict"].get(key), None, part["strict_counts"].get(key)) for key in strict),
                    *(Estimate(part["means"][key], None, part["counts"][key]) for key in means),
                ]
            )
    columns = [BREAKDOWNS[breakdown].capitalize(), "Method", "Turns", "Delivered"]
    columns += [*(label(key, strict=True) for key in strict), *map(label, means)]
    return _table(contents, f"By {BREAKDOWNS[breakdown]}", columns, rows, _STRICT)


def _views(contents: Contents) -> Table:
    keys = [key for key in VIEW_KEYS if contents.defines(f"{key}_cond")]
    views = {"cond": "conditioning", "heldout": "held out"}
    columns = ["Method", *(f"{VIEW_KEYS[key]}, {name}" for key in keys for name in views.values())]
    rows: list[list[Cell]] = [
        [entry.name, *(entry.mean(f"{key}_{view}") for key in keys for view in views)]
        for entry in contents.shown
        if keys and f"{keys[0]}_cond" in entry.summary["means"]
    ]
    note = "In the edit region. A method is given view 0; views 1 to 3 are held out."
    return _table(contents, "Conditioning and held-out views", columns, rows, note)


def _resets(contents: Contents) -> Table:
    rows: list[list[Cell]] = [
        [own.name, label(key, strict=True), found.b, found.a, found.estimate]
        for own, reset in contents.reset_pairs
        for key, found in compare_entries(reset, own).differences.items()
        if key in ("edit_score", "AF", "IF", "CC_0")
    ]
    note = "A reset run starts each turn from the true state, so its gain is what a method loses to its own errors."
    return _table(contents, "Self-rollout and reset", ["Method", "Score", "Self-rollout", "Reset", "Gain"], rows, note)


def _every_score(contents: Contents) -> Table:
    keys = dict.fromkeys(key for entry in contents.entries for key in entry.summary["means"])
    rows: list[list[Cell]] = [
        [key, *(entry.mean(key) for entry in contents.shown)]
        for key in keys
        if contents.defines(key) and not key.endswith(("_cond", "_heldout"))
    ]
    note = "Means over the n delivered turns where each is defined, with 95% intervals. "
    if "fscore" in contents.shown[-1].summary["means"]:
        note += "The oracle's fscore, chamfer and hd95 are the floor that sampling leaves."
    else:
        note += "The baselines have voxel scores only; --baselines scores them in full."
    return _table(contents, "Every score", ["Score", *(entry.name for entry in contents.shown)], rows, note, digits=4)


def _provenance(contents: Contents) -> Table:
    def row(name: str, summary: Mapping[str, Any]) -> list[Cell]:
        tools = ", ".join(filter(None, [summary["renderer"], *summary["models"].values()])) or "none"
        made = summary["protocol"]["id"], summary["dataset"]["origin"], tools, summary["settings"]["frame"]
        return [name, summary["track"], *made, summary["package_version"], summary["turns_with_warnings"]]

    columns = ["Method", "Track", "Protocol", "Data", "Renderer and models", "Frame", "Version", "Turns with warnings"]
    rows = [row(entry.name, entry.summary) for group in (contents.entries, *contents.others) for entry in group]
    return Table("How each result was scored", columns, rows)
