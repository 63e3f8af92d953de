"""The plots of a RASA run, in the report's style. matplotlib is imported only when one is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edithero_data.core.escaping import one_line
from edithero_data.core.tables import Estimate
from edithero_data.rasa.assumption import Assumption


def lines(title: str, ticks: Sequence[str], values: Mapping[str, Sequence[Estimate]], xlabel: str, ylabel: str) -> Any:
    """A line of estimates per editor, nudged sideways so that their intervals do not hide each other."""
    from edithero_data.report import style

    with style.figure(5.4, 3.2) as drawn:
        axes = drawn.subplots()
        for index, estimates in enumerate(values.values()):
            x = np.arange(len(ticks)) + 0.15 * (index - (len(values) - 1) / 2) / len(values)
            axes.plot(x, [estimate.value for estimate in estimates], **style.series(index))
            for at, estimate in zip(x, estimates):
                if estimate.interval:
                    axes.vlines(at, *estimate.interval, color=style.series(index)["color"], linewidth=0.9)
        axes.set_xticks(range(len(ticks)), map(one_line, ticks))
        axes.set(title=title, xlabel=xlabel, ylabel=ylabel, xlim=(-0.3, len(ticks) - 0.7))
        if list(values) != ["MS"]:
            drawn.legend(axes.lines, map(one_line, values), loc="outside right upper")
    return drawn


def points(title: str, values: Mapping[str, tuple[float, float]], xlabel: str, ylabel: str) -> Any:
    from edithero_data.report import style

    with style.figure(5.4, 3.2) as drawn:
        axes = drawn.subplots()
        for index, (x, y) in enumerate(values.values()):
            axes.plot(x, y, linestyle="", markersize=6, **style.series(index))
        axes.set(title=title, xlabel=xlabel, ylabel=ylabel)
        drawn.legend(axes.lines, map(one_line, values), loc="outside right upper")
    return drawn


def bars(title: str, values: Mapping[str, float], xlabel: str) -> Any:
    from edithero_data.report import style

    with style.figure(5.4, 0.9 + 0.16 * len(values)) as drawn:
        axes = drawn.subplots()
        axes.barh(range(len(values)), list(values.values()), color=style.COLORS[0])
        axes.set_yticks(range(len(values)), [one_line(name)[:40] for name in values])
        axes.set(title=title, xlabel=xlabel, ylim=(len(values) - 0.3, -0.7))
        axes.grid(axis="y", visible=False)
    return drawn


def assumption(checks: Sequence[Assumption]) -> Any:
    from edithero_data.report import style

    with style.figure(4.2 * len(checks), 3.4) as drawn:
        for axes, check in zip(drawn.subplots(1, len(checks), squeeze=False)[0], checks):
            for rows, color in ((~check.nearest, style.MUTED), (check.nearest, style.COLORS[1])):
                axes.plot(check.attribute_distances[rows], check.shape_distances[rows], ".", color=color, alpha=0.5)
            ylabel = "Chamfer distance" if check.space == "meshes" else "Distance between unit latents"
            axes.set(title=f"The assumption on {check.space}: {check.verdict}", ylabel=ylabel)
            axes.set(xlabel="L1 attribute distance", xlim=(0, None), ylim=(0, None))
        drawn.legend(axes.lines, ["random pairs", "nearest in attributes"], loc="outside lower center", ncols=2)
    return drawn
