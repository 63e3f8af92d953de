"""Reports, comparisons, tables and pictures. Names load on first use, since plotting is slow to import."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edithero_data.report.comparison import Comparison, compare
    from edithero_data.report.grid import write_grid
    from edithero_data.report.page import write_report
    from edithero_data.report.paper import write_paper
    from edithero_data.report.sheets import show
    from edithero_data.report.statistics import info

__all__ = ["Comparison", "compare", "info", "show", "write_grid", "write_paper", "write_report"]
_HOMES = dict(zip(__all__, ("comparison", "comparison", "statistics", "sheets", "grid", "paper", "page")))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
