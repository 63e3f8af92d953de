"""The paper's four validation studies, and the agreement of latent and mesh scores. Each gives a table and a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy  # loads scipy.stats when it is first used

from edithero_data.core.errors import EditHeroError
from edithero_data.core.statistics import rank_correlation
from edithero_data.core.tables import Cell, Estimate, Table
from edithero_data.rasa import plots
from edithero_data.rasa.editors import Subject
from edithero_data.rasa.metric import Result
from edithero_data.rasa.pairs import draw_pairs
from edithero_data.rasa.scores import score_pairs
from edithero_data.rasa.similarity import LABELS, direction
from edithero_data.rasa.statistics import Bootstrap, above_zero, equal_bins

NOISE = 0.3
TARGET_COUNTS = (3, 5, 8)
MAX_VARIATION = 0.02

Results = Mapping[str, Result]  # from one call of `compare`, so on the same pairs


@dataclass(frozen=True, eq=False)
class Study:
    table: Table
    figure: Any
    holds: dict[str, bool]  # whether the paper's finding holds, for each row that it concerns

    @property
    def summary(self) -> dict[str, Any]:
        def plain(cell: Cell) -> Any:
            return {"value": cell.value, "interval": cell.interval} if isinstance(cell, Estimate) else cell

        rows = [dict(zip(self.table.columns, map(plain, row))) for row in self.table.rows]
        return {"holds": self.holds, "rows": rows}

    def beside(self, heading: str, figures: Mapping[str, Cell]) -> "Study":
        """With a last column of other figures, by editor."""
        rows = [[*row, figures.get(str(row[0]))] for row in self.table.rows]
        return replace(self, table=replace(self.table, columns=[*self.table.columns, heading], rows=rows))


def ablation(ladder: Results) -> Study:
    """Does the score fall at each step from the strongest editor to the weakest? Give them in that order."""
    first = _any(ladder)
    rows: list[list[Cell]] = []
    holds: dict[str, bool] = {}
    above = None
    for name, result in ladder.items():
        step = None if above is None else first.bootstrap.mean(direction(first.similarity) * (above - result.scores))
        if step is not None:
            holds[name] = above_zero(step)
        rows.append([name, result.estimate, result.STD, step])
        above = result.scores
    note = "A monotone ablation has every editor worse than the one above it, with an interval above 0."
    table = _judged("Ablation", ["Editor", "MS", "STD", "Worse than the row above by"], rows, holds, note)
    lines = {"MS": [result.estimate for result in ladder.values()]}
    return Study(table, plots.lines("Ablation", list(ladder), lines, "Editor", _axis(first)), holds)


def perturb(changes: np.ndarray, movable: np.ndarray, seed: int = 0) -> np.ndarray:
    """(P, A) changes with Gaussian noise on the (A,) `movable` attributes, scaled back to their own L2 lengths."""
    noisy = changes + NOISE * movable * np.random.default_rng(seed).standard_normal(changes.shape)
    return noisy * (np.linalg.norm(changes, axis=1) / np.linalg.norm(noisy, axis=1))[:, None]


def perturbation(
    editors: Mapping[str, Subject], results: Results, seed: int = 0, batch_size: int | None = None
) -> Study:
    """Does the score drop when the request points the wrong way?"""
    first = _any(results)
    shapes, pairs, similarity = first.shapes, first.pairs, first.similarity
    changes = perturb(pairs.changes(shapes), np.ptp(shapes.bounds, axis=0) > 0, seed)
    rows: list[list[Cell]] = []
    holds, lines = {}, {}
    for name, editor in editors.items():
        noisy = score_pairs(editor, shapes, pairs, similarity, changes=changes, batch_size=batch_size, name=name)[
            similarity
        ]
        drop = first.bootstrap.mean(direction(similarity) * (results[name].scores - noisy))
        holds[name], lines[name] = above_zero(drop), [results[name].estimate, first.bootstrap.mean(noisy)]
        rows.append([name, results[name].MS, float(noisy.mean()), drop])
    note = f"Requests get Gaussian noise of {NOISE} and keep their length. A drop needs an interval above 0."
    table = _judged("Perturbation", ["Editor", "MS", "Perturbed", "Worse by"], rows, holds, note)
    return Study(table, plots.lines("Perturbation", ["true", "perturbed"], lines, "Request", _axis(first)), holds)


def distance_bins(results: Results) -> Study:
    """Do small requests score better than large ones?"""
    first = _any(results)
    if len(first.pairs) < 6:
        raise EditHeroError(f"Distance bins need at least 6 pairs, not {len(first.pairs)}.")
    thirds, bootstrap = equal_bins(first.distances, 3), first.bootstrap
    rows: list[list[Cell]] = []
    holds, lines = {}, {}
    for name, result in results.items():
        signed = direction(first.similarity) * result.scores
        near, far = signed[thirds[0]], signed[thirds[2]]
        gap = bootstrap.estimate(bootstrap.means(signed, thirds[0]) - bootstrap.means(signed, thirds[2]))
        t = float(scipy.stats.ttest_ind(near, far, equal_var=False).statistic) if np.ptp(signed) > 1e-9 else None
        holds[name] = t is not None and above_zero(gap)
        lines[name] = [bootstrap.mean(result.scores, third) for third in thirds]
        rows.append([name, *(estimate.value for estimate in lines[name]), t, gap])
    note = "Thirds by L1 attribute distance. Welch's t ignores shared sources, so the interval decides."
    table = _judged("Distance bins", ["Editor", "Near", "Middle", "Far", "t", "Near better by"], rows, holds, note)
    figure = plots.lines("Distance bins", ["near", "middle", "far"], lines, "Attribute distance", _axis(first))
    return Study(table, figure, holds)


def k_sensitivity(
    editors: Mapping[str, Subject], results: Results, seed: int = 0, batch_size: int | None = None
) -> Study:
    """Does the number of targets per source matter?"""
    first = _any(results)
    shapes, similarity = first.shapes, first.similarity
    lines: dict[str, list[Estimate]] = {name: [] for name in editors}
    for count in TARGET_COUNTS:
        pairs = draw_pairs(len(shapes), count, seed=seed, folds=first.pairs.folds)
        bootstrap = Bootstrap(pairs.sources, seed)
        for name, editor in editors.items():
            scores = score_pairs(editor, shapes, pairs, similarity, batch_size=batch_size, name=name)
            lines[name].append(bootstrap.mean(scores[similarity]))
    rows: list[list[Cell]] = []
    holds = {}
    for name, estimates in lines.items():
        means = np.array([estimate.value for estimate in estimates])
        variation = float(means.std() / abs(means.mean())) if means.mean() else None
        holds[name] = variation is not None and variation < MAX_VARIATION
        rows.append([name, *means.tolist(), None if variation is None else 100 * variation])
    note = f"Each K draws its own targets. The coefficient of variation should be under {MAX_VARIATION:.0%}."
    table = _judged(
        "K sensitivity", ["Editor", *(f"K = {k}" for k in TARGET_COUNTS), "Variation (%)"], rows, holds, note
    )
    figure = plots.lines("K sensitivity", [str(k) for k in TARGET_COUNTS], lines, "Targets per source", _axis(first))
    return Study(table, figure, holds)


def run_studies(
    editors: Mapping[str, Subject],
    results: Results,
    ladder: Sequence[str],
    seed: int = 0,
    batch_size: int | None = None,
) -> dict[str, Study]:
    """All four. `results` covers `editors` and the `ladder`, which names editors from the strongest to the weakest."""
    return {
        "ablation": ablation({name: results[name] for name in ladder}),
        "perturbation": perturbation(editors, results, seed, batch_size),
        "distance_bins": distance_bins({name: results[name] for name in (*editors, ladder[-1])}),
        "k_sensitivity": k_sensitivity(editors, results, seed, batch_size),
    }


def rank_agreement(latent: Results, mesh: Results) -> dict[str, dict[str, float | None]]:
    """Spearman's ρ and Kendall's τ across editors, of latent MS and each mesh score. 1 is the same order."""
    cosine = [latent[name].MS for name in mesh]
    found = {}
    for similarity in ("fscore", "chamfer"):
        means = [direction(similarity) * float(result.all_scores[similarity].mean()) for result in mesh.values()]
        rho = rank_correlation(cosine, means)
        tau = None if rho is None else float(scipy.stats.kendalltau(cosine, means).statistic)
        found[similarity] = {"spearman": rho, "kendall": tau}
    return found


def agreement(latent: Results, mesh: Results) -> Study:
    """Do latent and mesh scores rank the editors alike? An editor named "oracle" is shown, but not ranked."""
    ranked = {name: result for name, result in mesh.items() if name != "oracle"}
    first, order = _any(mesh), rank_agreement(latent, ranked)
    rows: list[list[Cell]] = [
        [name, latent[name].estimate, *(first.bootstrap.mean(result.all_scores[key]) for key in order)]
        for name, result in mesh.items()
    ]
    for statistic in ("spearman", "kendall"):
        rows.append([f"{statistic.title()} with the cosine", None, *(order[key][statistic] for key in order)])
    note = f"The same {len(first.pairs):,} pairs, decoded and compared with the targets' own meshes."
    table = Table("Latent and mesh scores", ["Editor", "Cosine", "F-score", "Chamfer"], rows, note, digits=4)
    points = {name: (latent[name].MS, float(result.all_scores["fscore"].mean())) for name, result in mesh.items()}
    return Study(table, plots.points(table.title, points, "MS (latent cosine)", "MS (mesh F-score)"), {})


def _any(results: Results) -> Result:
    if len({result.pairs.digest for result in results.values()}) != 1:
        raise EditHeroError("A study needs results on the same pairs. Get them from one call of `compare`.")
    return next(iter(results.values()))


def _axis(result: Result) -> str:
    return f"MS ({LABELS[result.similarity]})"


def _judged(title: str, columns: list[str], rows: list[list[Cell]], holds: dict[str, bool], note: str) -> Table:
    verdicts = {name: "holds" if held else "fails" for name, held in holds.items()}
    return Table(title, [*columns, "Finding"], [[*row, verdicts.get(str(row[0]))] for row in rows], note)
