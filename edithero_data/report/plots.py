"""The plots of a report. A method keeps its colour and marker in all of them."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from edithero_data.core.tables import Estimate
from edithero_data.report import style
from edithero_data.report.contents import Contents
from edithero_data.report.entries import BoardEntry, label
from edithero_data.report.summaries import BREAKDOWNS, VIEW_KEYS, groups

_SIZE = 4.8, 3.1  # inches
_UNIT = -0.04, 1.04  # limits for a 0-to-1 score, with room for markers at the ends
_BY_TURN = {
    "edit_score": ("Edit score", "On additions, removals and replacements."),
    "IF": ("Instruction following", "The share of the required change in shape that was made."),
    "CC_0": ("Drift from the start", "How much of what was never edited is still as it began."),
    "AF": ("Appearance following", "On retextures."),
}


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    section: str
    title: str
    caption: str
    draw: Callable[[Any], list[BoardEntry]]  # draws on a Figure, and returns the entries that need a legend


def all_plots(contents: Contents) -> Iterator[Plot]:
    if contents.defines("IF"):
        caption = "Means over delivered turns, with 95% intervals. The top right is best."
        yield Plot("if-cc", "overview", "Following against consistency", caption, partial(_scatter, contents))
    if keys := [key for key in ("edit_score", "AF", "CC_0") if contents.defines(key)]:
        yield Plot("ranking", "overview", "Strict scores", "With 95% intervals.", partial(_ranking, contents, keys))
    for key, (title, caption) in _BY_TURN.items():
        if contents.defines(key):
            yield Plot(
                f"by-turn-{key}", "turns", title, caption, partial(_curves, contents, contents.shown, "turn", key)
            )
    if not keys:
        return
    for name in ("op", "family", "end_state"):
        caption = "Each group's number of turns is in brackets."
        yield Plot(f"by-{name}", "breakdowns", f"By {BREAKDOWNS[name]}", caption, partial(_dots, contents, name, keys))
    draw = partial(_curves, contents, contents.shown, "length", keys[0])
    yield Plot("by-length", "breakdowns", "By chain length", "Bars count the turns behind each point.", draw)
    if views := [key for key in VIEW_KEYS if contents.defines(f"{key}_cond")]:
        caption = "In the edit region. Filled: the view given. Open: the other three."
        draw = partial(_views, contents, ["psnr_edit", "lpips_edit" if "lpips_edit" in views else "ssim_edit"])
        yield Plot("views", "breakdowns", "Conditioning against held-out views", caption, draw)
    if contents.reset_pairs:
        caption = "Dashed runs start each turn from the true state. The gap is the cost of a method's own errors."
        draw = partial(_curves, contents, list(dict.fromkeys(sum(contents.reset_pairs, ()))), "turn", keys[0])
        yield Plot("reset", "breakdowns", "Self-rollout against reset", caption, draw)


def figure_of(contents: Contents, plot: Plot, standalone: bool) -> Any:
    """A standalone figure has its own legend, and says if its data is the starter set."""
    longest = max(len(entry.name) for entry in contents.shown)
    columns = 3 if longest <= 14 else 2 if longest <= 26 else 1
    legend_height = 0.2 * -(-len(contents.shown) // columns) if standalone else 0
    with style.figure(_SIZE[0], _SIZE[1] + legend_height) as figure:
        drawn = plot.draw(figure)
        if standalone and drawn:
            handles = [Line2D([], [], **look(contents, entry)) for entry in drawn]
            legend = figure.legend(handles, ["-"] * len(drawn), loc="outside lower center", ncols=columns, fontsize=8)
            for text, entry in zip(legend.get_texts(), drawn):  # a legend would drop a name that starts with "_"
                text.set_text(_short(entry.name, 60))
        if standalone and (notice := contents.entries[0].summary["dataset"]["notice"]):
            figure.suptitle(notice, size=7, color=style.MUTED)
    return figure


def look(contents: Contents, entry: BoardEntry) -> dict[str, Any]:
    """The colour, marker and line of an entry. A reset run is its self-rollout's, dashed and open."""
    if entry.reference:
        marker = "x" if entry.reference == "noop" else "+"
        return {"color": style.MUTED, "marker": marker, "linestyle": ":", "linewidth": 0.8}
    twins = {reset: own for own, reset in contents.reset_pairs}
    series = style.series([method for method in contents.methods if method not in twins].index(twins.get(entry, entry)))
    return series | ({"linestyle": "--", "markerfacecolor": style.PAGE} if entry.summary["settings"]["reset"] else {})


def _point(contents: Contents, entry: BoardEntry) -> dict[str, Any]:
    return look(contents, entry) | {"linestyle": "none"}


def _error(estimate: Estimate) -> Any:
    return None if estimate.interval is None else np.abs(np.subtract(estimate.interval, estimate.value or 0))[:, None]


def _values(entry: BoardEntry, breakdown: str, names: Any, key: str, kind: str = "strict") -> np.ndarray:
    return np.array([entry.summary["breakdowns"][breakdown][name][kind].get(key) for name in names], float)


def _short(name: str, width: int = 20) -> str:
    """Names often differ only at the end, so the middle goes."""
    return name if len(name) <= width else f"{name[: width - 9]}…{name[-8:]}"


def _scatter(contents: Contents, figure: Any) -> list[BoardEntry]:
    axes = figure.subplots()
    for entry in contents.shown:
        x, y = entry.mean("CC_0"), entry.mean("IF")
        if x.value is not None and y.value is not None:
            axes.errorbar(
                x.value, y.value, _error(y), _error(x), elinewidth=0.8, markersize=7, **_point(contents, entry)
            )
    axes.set(xlabel="Content consistency (CC_0)", ylabel="Instruction following (IF)", xlim=_UNIT, ylim=_UNIT)
    return contents.shown


def _panels(figure: Any, titles: list[str], rows: list[str], unit: bool = True) -> Any:
    """Plots side by side that share named rows."""
    panels = figure.subplots(1, len(titles), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.06})[0]
    panels[0].set_yticks(range(len(rows)), rows, size=8, color=style.INK)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    for axes, title in zip(panels, titles):
        axes.set_title(title, size=8.5)
        axes.tick_params(axis="y", length=0)
        axes.grid(False, axis="y")
        axes.hlines(np.arange(1, len(rows)) - 0.5, 0, 1, style.LINE, lw=0.6, transform=axes.get_yaxis_transform())
        if unit:
            axes.set_xlim(-0.08, 1.08)
            axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    return panels


def _ranking(contents: Contents, keys: list[str], figure: Any) -> list[BoardEntry]:
    panels = _panels(
        figure, [label(key, strict=True) for key in keys], [_short(entry.name) for entry in contents.shown]
    )
    for axes, key in zip(panels, keys):
        for row, entry in enumerate(contents.shown):
            if (found := entry.strict(key)).value is not None:
                axes.errorbar(found.value, row, xerr=_error(found), elinewidth=1, **_point(contents, entry))
    return []


def _curves(contents: Contents, entries: list[BoardEntry], breakdown: str, key: str, figure: Any) -> list[BoardEntry]:
    axes, cohort = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    names = list(groups(contents, breakdown))
    x = np.array(names, int)
    for entry in reversed(entries):  # the best on top
        y = _values(entry, breakdown, names, key)
        defined = ~np.isnan(y)
        axes.plot(x[defined], y[defined], **{"markersize": 3.5, "linewidth": 1.2} | look(contents, entry))
    axes.set(ylabel=label(key, strict=True), ylim=_UNIT)
    counts = np.nan_to_num([_values(entry, breakdown, names, key, "strict_counts") for entry in entries]).max(0)
    bars = cohort.bar(x, counts, color=style.LINE)
    step = 1 if x.max() <= 15 or counts.max() < 100 else 2
    cohort.bar_label(bars, ["" if i % step else f"{n:.0f}" for i, n in enumerate(counts)], size=6, color=style.MUTED)
    cohort.set(xlabel=BREAKDOWNS[breakdown].capitalize(), ylabel="Turns", yticks=[], ylim=(0, 1.5 * counts.max() or 1))
    cohort.set_xlim(x.min() - 0.7, x.max() + 0.7)
    cohort.grid(False)
    cohort.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    return entries


def _dots(contents: Contents, breakdown: str, keys: list[str], figure: Any) -> list[BoardEntry]:
    names, entries = groups(contents, breakdown), contents.methods or contents.shown
    parts = entries[0].summary["breakdowns"][breakdown]
    rows = [textwrap.fill(f"{name} ({parts[group]['turns']:,})", 19) for group, name in names.items()]
    offsets = (np.arange(len(entries)) - (len(entries) - 1) / 2) * min(0.7 / len(entries), 0.04 * len(rows))
    for axes, key in zip(_panels(figure, [label(key, strict=True) for key in keys], rows), keys):
        for entry, offset in zip(entries, offsets):
            axes.plot(_values(entry, breakdown, names, key), np.arange(len(rows)) + offset, **_point(contents, entry))
    return entries


def _views(contents: Contents, keys: list[str], figure: Any) -> list[BoardEntry]:
    entries = [entry for entry in contents.shown if entry.mean(f"{keys[0]}_cond").value is not None]
    entries = [entry for entry in entries if entry.reference != "oracle"] or entries  # its 60 dB would squash the rest
    titles = [VIEW_KEYS[key] + (" (lower is better)" if key == "lpips_edit" else "") for key in keys]
    for axes, key in zip(_panels(figure, titles, [_short(entry.name) for entry in entries], unit=False), keys):
        for row, entry in enumerate(entries):
            given, held_out = np.array([entry.mean(f"{key}_{view}").value for view in ("cond", "heldout")], float)
            color = look(contents, entry)["color"]
            axes.plot([given, held_out], [row, row], color=color)
            axes.plot(held_out, row, "o", color=color, markerfacecolor=style.PAGE, markersize=7)
            axes.plot(given, row, "o", color=color)
    return []
