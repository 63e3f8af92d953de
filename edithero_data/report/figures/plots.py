"""The plots of a report. A method keeps its colour and marker in all of them.

Each is as wide as a column of a paper or a phone's screen, so its text is never scaled down.
"""

import os
from collections.abc import Callable, Iterator, Sequence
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
from edithero_data.report.verdicts import CAUSES, NOTHING_TO_DO, UNDELIVERED, lost_points

_WIDTH, _HEIGHT, _ROW, _LINE = 3.3, 2.7, 0.36, 0.19  # inches: a plot, a named row, and a line of a legend
_NAME = 40  # characters of a name that fit across a plot
_UNIT = -0.04, 1.04  # limits for a 0-to-1 score, with room for markers at the ends
_FEWEST = 10  # turns behind a point of a curve; it also needs a fifth of what the fullest point has
_BY_TURN = {
    "overall": ("Overall", "On every turn."),
    "edit_score": ("Edit score", "On additions, removals and replacements."),
    "IF": ("Instruction following", "The share of the required change in shape that was made."),
    "CC_0": ("Drift from the start", "How much of what was never edited is still as it began."),
    "AF": ("Appearance following", "On retextures."),
}
_CAUSE_COLORS = dict(
    zip(
        (UNDELIVERED, NOTHING_TO_DO, *CAUSES.values()),
        ("#6b7280", "#c3c9d2", "#d55e00", "#e69f00", "#f0e442", "#cc79a7", "#009e73", "#8fd9c0"),
        strict=True,
    )
)
_REFERENCE_MARKERS = {"noop": "x", "remesh": "2", "oracle": "+"}


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    section: str
    title: str
    caption: str
    draw: Callable[[Any], list[BoardEntry]]  # draws on a Figure, and returns the entries that need a legend
    height: float = _HEIGHT


def all_plots(contents: Contents) -> Iterator[Plot]:
    shown, key = contents.shown, contents.key
    tall = 0.55 + _ROW * len(shown)
    keys = [key for key in dict.fromkeys([key, "CC_0"]) if contents.defines(f"strict_{key}")]
    if keys:
        yield Plot(
            "ranking", "overview", "Strict scores", "With 95% intervals.", partial(_ranking, contents, keys), tall
        )
    if contents.defines("IF"):
        caption = "Means over delivered turns, with 95% intervals. The top right is best."
        yield Plot("if-cc", "overview", "Following against consistency", caption, partial(_scatter, contents))
    if lost := {entry.name: (entry.standing, found) for entry in contents.methods if (found := lost_points(entry))}:
        caption = "Each bar is a perfect score: what the method earned, and then what each cause cost it."
        yield Plot(
            "points", "overview", "Where the points went", caption, partial(_points, lost), 1.4 + _ROW * len(lost)
        )
    for score, (title, caption) in _BY_TURN.items():
        if contents.defines(score):
            yield Plot(f"by-turn-{score}", "turns", title, caption, partial(_curves, contents, shown, "turn", score))
    if not keys:
        return
    for name in ("op", "family", "end_state"):
        caption, height = "Each group's number of turns is in brackets.", 0.55 + 0.55 * len(groups(contents, name))
        yield Plot(
            f"by-{name}", "breakdowns", f"By {BREAKDOWNS[name]}", caption, partial(_dots, contents, name, keys), height
        )
    draw = partial(_curves, contents, shown, "length", key)
    yield Plot("by-length", "breakdowns", "By chain length", "Bars count the turns at each length.", draw)
    if contents.defines("psnr_edit_cond"):
        caption = "In the edit region. Filled: the view given. Open: the other three."
        draw = partial(_views, contents, ["psnr_edit", "lpips_edit" if contents.defines("lpips_edit") else "ssim_edit"])
        yield Plot("views", "breakdowns", "Conditioning against held-out views", caption, draw, tall)
    if contents.reset_pairs:
        caption = "Dashed runs start each turn from the true state. The gap is the cost of a method's own errors."
        draw = partial(_curves, contents, list(dict.fromkeys(sum(contents.reset_pairs, ()))), "turn", key)
        yield Plot("reset", "breakdowns", "Self-rollout against reset", caption, draw)


def figure_of(contents: Contents, plot: Plot, standalone: bool) -> Any:
    """A standalone figure has its own legend, and says if its data is the starter set."""
    with style.figure(_WIDTH, plot.height) as figure:
        drawn = plot.draw(figure)
        if standalone and drawn:
            names = short_names([entry.name for entry in drawn], _NAME - 2)
            columns = max(1, min(3, 42 // (5 + max(map(len, names)))))
            handles = [Line2D([], [], **look(contents, entry)) for entry in drawn]
            legend = figure.legend(handles, ["-"] * len(drawn), loc="outside lower center", ncols=columns)
            for text, name in zip(legend.get_texts(), names):  # a legend would drop a name that starts with "_"
                text.set_text(name)
            figure.set_figheight(figure.get_figheight() + _LINE * -(-len(drawn) // columns))
        if standalone and contents.origin_notice:
            figure.suptitle(contents.origin_notice.replace(", ", ",\n", 1), size=7, color=style.MUTED)
            figure.set_figheight(figure.get_figheight() + 0.3)
    return figure


def look(contents: Contents, entry: BoardEntry) -> dict[str, Any]:
    """The colour, marker and line of an entry. A reset run is its self-rollout's, dashed and open."""
    if entry.reference:
        return {"color": style.MUTED, "marker": _REFERENCE_MARKERS[entry.reference], "linestyle": ":", "linewidth": 0.8}
    twins = {reset: own for own, reset in contents.reset_pairs}
    series = style.series([method for method in contents.methods if method not in twins].index(twins.get(entry, entry)))
    return series | ({"linestyle": "--", "markerfacecolor": style.PAGE} if entry.summary["settings"]["reset"] else {})


def short_names(names: Sequence[str], width: int = _NAME) -> list[str]:
    """Distinct names of at most `width` characters. Each keeps its start, and its end or the place where it differs."""
    head = width // 2
    short = [name if len(name) <= width else f"{name[:head]}…{name[head + 1 - width :]}" for name in names]
    for clash in {text for text in short if short.count(text) > 1}:
        alike = [index for index, text in enumerate(short) if text == clash]
        start = max(len(os.path.commonprefix([names[index] for index in alike])) - 6, 0)
        for index in alike:
            short[index] = f"{names[index][: width // 3]}…{names[index][start:][:head]}…"
    return [f"{text[: width - 5]} ({i + 1})" if short.count(text) > 1 else text for i, text in enumerate(short)]


def _point(contents: Contents, entry: BoardEntry) -> dict[str, Any]:
    return look(contents, entry) | {"linestyle": "none"}


def _error(estimate: Estimate) -> Any:
    return None if estimate.interval is None else np.abs(np.subtract(estimate.interval, estimate.value or 0))[:, None]


def _scatter(contents: Contents, figure: Any) -> list[BoardEntry]:
    axes = figure.subplots()
    for entry in contents.shown:
        x, y = entry.estimate("CC_0"), entry.estimate("IF")
        if x.value is not None and y.value is not None:
            axes.errorbar(x.value, y.value, _error(y), _error(x), elinewidth=0.8, ms=6, **_point(contents, entry))
    axes.set(xlabel="Content consistency (CC_0)", ylabel="Instruction following (IF)", ylim=_UNIT)
    span = max(1 - axes.dataLim.x0, 0.1)  # methods that edit in place all lie near 1
    axes.set_xlim(1 - 1.08 * span, 1 + 0.05 * span)
    return contents.shown


def _panels(figure: Any, titles: list[str], rows: Sequence[str], unit: bool = True) -> Any:
    """Plots side by side that share rows. Row i spans i - 0.7 to i + 0.3, and its name runs across the top of that."""
    panels = figure.subplots(1, len(titles), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.06})[0]
    panels[0].set(yticks=[], ylim=(len(rows) - 0.7, -0.7), zorder=1)
    backing = {"facecolor": style.PAGE, "linewidth": 0, "pad": 1}
    for row, name in enumerate(short_names(rows)):
        place = panels[0].get_yaxis_transform()
        panels[0].text(0, row - 0.64, name, va="top", transform=place, in_layout=False, bbox=backing)
    for axes, title in zip(panels, titles):
        axes.set_title(title)
        axes.spines["left"].set_visible(False)
        axes.hlines(np.arange(len(rows)) - 0.7, 0, 1, style.LINE, lw=0.6, transform=axes.get_yaxis_transform())
        if unit:
            axes.set_xlim(-0.06, 1.06)
            axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    return panels


def _ranking(contents: Contents, keys: list[str], figure: Any) -> list[BoardEntry]:
    names = [f"strict_{key}" for key in keys]
    for axes, name in zip(_panels(figure, [*map(label, names)], [entry.name for entry in contents.shown]), names):
        for row, entry in enumerate(contents.shown):
            if (found := entry.estimate(name)).value is not None:
                axes.errorbar(found.value, row, xerr=_error(found), elinewidth=1, **_point(contents, entry))
    return []


def _points(lost: dict[str, tuple[float, dict[str, float]]], figure: Any) -> list[BoardEntry]:
    (axes,) = _panels(figure, [""], list(lost))
    axes.set_xlim(0, 1)
    rows, start = np.arange(len(lost)), np.array([score for score, _ in lost.values()])
    axes.barh(rows, start, 0.4, color=style.COLORS[0], label="Earned")
    for cause, color in _CAUSE_COLORS.items():
        widths = np.array([found.get(cause, 0) for _, found in lost.values()])
        if widths.max() > 0.002:
            axes.barh(rows, widths, 0.4, start, color=color, label=cause)
        start = start + widths
    figure.legend(loc="outside lower center", ncols=2, handlelength=1)
    return []


def pooled_runs(counts: Sequence[int], fewest: int) -> list[list[int]]:
    """The indices of `counts` that are not 0, in runs of neighbours that each add up to at least `fewest`."""
    runs: list[list[int]] = [[]]
    for index in np.flatnonzero(counts).tolist():
        if sum(counts[i] for i in runs[-1]) >= fewest:
            runs.append([])
        runs[-1].append(index)
    if len(runs) > 1 and sum(counts[i] for i in runs[-1]) < fewest:
        runs[-2:] = [runs[-2] + runs[-1]]
    return [run for run in runs if run]


def _curves(contents: Contents, entries: list[BoardEntry], breakdown: str, key: str, figure: Any) -> list[BoardEntry]:
    """Few chains are long, so late turns are pooled. One by one, their noise would hide the trend."""
    axes, cohort = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    name, by_place = f"strict_{key}", groups(contents, breakdown)
    x, masks = np.array(list(by_place)), np.array(list(by_place.values()))
    defined = np.any([~np.isnan(entry.values(name)).all(0) for entry in entries], 0)
    counts = (masks & defined).sum(1)
    runs = pooled_runs(counts.tolist(), min(max(_FEWEST, counts.max() // 5), counts.max()))
    middles = np.array([np.average(x[run], weights=counts[run]) for run in runs])
    for entry in reversed(entries):  # the best on top
        points = [entry.mean(name, masks[run].any(0)) for run in runs]
        y, spread = (np.array([getattr(point, part) for point in points], float) for part in ("value", "spread"))
        known, drawn = ~np.isnan(y), look(contents, entry)
        axes.plot(middles[known], y[known], **{"markersize": 3.5, "linewidth": 1.2} | drawn)
        if len(entry.results) > 1:
            low, high = np.clip([y - spread, y + spread], 0, 1)[:, known]
            axes.fill_between(middles[known], low, high, color=drawn["color"], alpha=0.15, linewidth=0)
    axes.set(ylabel=label(f"strict_{key}"), ylim=_UNIT)
    cohort.bar(x, counts, color=style.LINE)
    cohort.set(xlabel=BREAKDOWNS[breakdown].capitalize(), ylabel="Turns", yticks=[int(counts.max())])
    cohort.set_xlim(x.min() - 0.7, x.max() + 0.7)
    cohort.grid(False)
    cohort.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10], nbins=7))
    return entries


def _dots(contents: Contents, breakdown: str, keys: list[str], figure: Any) -> list[BoardEntry]:
    masks, entries = groups(contents, breakdown), contents.methods or contents.shown
    rows, names = [f"{group} ({mask.sum():,})" for group, mask in masks.items()], [f"strict_{key}" for key in keys]
    offsets = (np.arange(len(entries)) - (len(entries) - 1) / 2) * min(0.5 / len(entries), 0.12) - 0.04
    for axes, name in zip(_panels(figure, [*map(label, names)], rows), names):
        for entry, offset in zip(entries, offsets):
            values = np.array([entry.mean(name, mask).value for mask in masks.values()], float)
            axes.plot(values, np.arange(len(rows)) + offset, **_point(contents, entry))
    return entries


def _views(contents: Contents, keys: list[str], figure: Any) -> list[BoardEntry]:
    entries = [entry for entry in contents.shown if entry.has(f"{keys[0]}_cond")]
    entries = [entry for entry in entries if entry.reference != "oracle"] or entries  # its 60 dB would squash the rest
    titles = [VIEW_KEYS[key] + (" ↓" if key == "lpips_edit" else " ↑") for key in keys]
    for axes, key in zip(_panels(figure, titles, [entry.name for entry in entries], unit=False), keys):
        for row, entry in enumerate(entries):
            given, held_out = np.array([entry.mean(f"{key}_{view}").value for view in ("cond", "heldout")], float)
            color = look(contents, entry)["color"]
            axes.plot([given, held_out], [row, row], color=color)
            axes.plot(held_out, row, "o", color=color, markerfacecolor=style.PAGE, markersize=7)
            axes.plot(given, row, "o", color=color)
        axes.margins(x=0.12)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    return []
