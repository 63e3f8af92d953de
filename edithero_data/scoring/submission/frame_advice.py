"""Weighs the frame hints of all the chains together, and words one piece of advice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, TypedDict

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.geometry.frames import AXES, UNTURNED, Frame, parse_frame, parse_method_frame
from edithero_data.scoring.submission.frames import COMPOUNDING, ONE_TURN_LATE, SMALL_GAIN, large_gain

_BARELY = 0.2  # IoU at turn 1, both with the target and with the host outside the edit
_EXPLAINED = 0.9  # IoU
_SAME_NUMBERS = 0.05  # how far the offsets or scales that chains suggest may differ, relative to their size


class Evidence(NamedTuple):
    """One delivered turn."""

    chain: str
    turn: int
    iou: float
    kept: float  # CC_0
    hints: Mapping[str, float]  # the IoU that each hint would give it


class FrameWarning(TypedDict):
    frame: str | None  # None if no frame is the cause, or none was found
    flag: str | None  # the option that would put it right: --frame of `score`, or --method-frame of a new run
    turns: int
    chains: list[str]
    iou: float
    iou_if_applied: float | None
    message: str


@dataclass(frozen=True)
class _Trial:
    """What one hint does to one chain."""

    chain: str
    hint: str
    ious: list[tuple[float, float]]  # without it and with it, at each turn where it was measured
    delivered: int

    @property
    def frame(self) -> Frame:
        return parse_frame(self.hint.removeprefix(COMPOUNDING))

    @property
    def gain(self) -> float:
        return sum(after - before for before, after in self.ious)

    @property
    def decisive(self) -> bool:
        """Turning a symmetric model can cancel its drift by chance. A real error lasts, or explains everything."""
        large = [after for before, after in self.ious if large_gain(before, after)]
        return self.gain >= 0.1 and (2 * len(large) >= self.delivered or max(large, default=0) >= _EXPLAINED)


def frame_warning(evidence: Iterable[Evidence], run: Mapping[str, object]) -> FrameWarning | None:
    """What to tell the user, if anything. `run` is the submission's run.json."""
    settings = run.get("settings")
    method_frame = settings.get("method_frame") if isinstance(settings, dict) else None
    chains: dict[str, list[Evidence]] = defaultdict(list)
    for row in evidence:
        chains[row.chain].append(row)
    astray = {id: rows[0] for id, rows in chains.items() if max(rows[0].iou, rows[0].kept) < _BARELY}
    late = None if method_frame else _late(chains)  # `run`, which records a method frame, numbers the files itself
    warning = late or _wrong_frame(chains, astray, method_frame)
    if unexplained := [row for id, row in astray.items() if not warning or id not in warning["chains"]]:
        overlap = fmean(row.iou for row in unexplained)
        message = (
            f"In {len(unexplained):,} of {len(chains):,} chains (see {unexplained[0].chain}), turn 1 barely overlaps "
            f"the host (IoU {overlap:.2f}), and no turn of the axes, rescaling or offset explains it. Check that each "
            "file is in its own chain's folder, and in the frame of the mesh that the method was given."
        )
        if warning:
            return {**warning, "message": f"{warning['message']} {message}"}
        ids = [row.chain for row in unexplained]
        return FrameWarning(
            frame=None, flag=None, turns=len(ids), chains=ids, iou=overlap, iou_if_applied=None, message=message
        )
    return warning


def _late(chains: Mapping[str, list[Evidence]]) -> FrameWarning | None:
    late = [row for rows in chains.values() for row in rows if ONE_TURN_LATE in row.hints]
    ids = sorted({row.chain for row in late})
    # A method may now and then catch up with an edit that it missed. Retextures show nothing, so most is too many.
    if len(late) < 2 or 3 * len(ids) < len(chains) or 4 * len(late) < sum(len(rows) - 1 for rows in chains.values()):
        return None
    return FrameWarning(
        frame=None,
        flag=None,
        turns=len(late),
        chains=ids,
        iou=fmean(row.iou for row in late),
        iou_if_applied=fmean(row.hints[ONE_TURN_LATE] for row in late),
        message=f"In {len(ids):,} of {len(chains):,} chains (see {ids[0]}), turn01 is the unedited host and later "
        "files are one turn late. Renumber them: turn01 is the output of the first edit, and the host is turn00.",
    )


def _wrong_frame(
    chains: Mapping[str, list[Evidence]], astray: Mapping[str, Evidence], method_frame: object
) -> FrameWarning | None:
    # Offsets, scales and margins are measured chain by chain, so hints are grouped by their kind, without the numbers.
    kinds: dict[tuple[bool, Frame], dict[str, _Trial]] = defaultdict(dict)
    for id, rows in chains.items():
        for hint in sorted({hint for row in rows for hint in row.hints} - {ONE_TURN_LATE}):
            trial = _Trial(id, hint, [(row.iou, row.hints[hint]) for row in rows if hint in row.hints], len(rows))
            trials = kinds[hint.startswith(COMPOUNDING), _kind(trial.frame)]
            if id not in trials or trial.gain > trials[id].gain:
                trials[id] = trial
    delivered = sum(map(len, chains.values()))
    helped = {kind: _helped(list(trials.values()), astray, len(chains), delivered) for kind, trials in kinds.items()}
    if not any(helped.values()):
        return None
    gains = {kind: sum(trial.gain for trial in kinds[kind].values()) for kind in kinds if helped[kind]}

    def merit(kind: tuple[bool, Frame]) -> tuple[float, int]:
        """The plainer explanation wins a near tie, and one that needs no truth wins over fitting to it."""
        compounding, frame = kind
        rescaling = {"": 0, "start-cube": 2, "unit-cube": 3, "fit-box": 100}[frame.rescaling]
        numbers = _has_numbers(frame) * (4 if _common_frame(helped[kind]) else 50)
        doubt = rescaling + numbers + frame.mirrored + compounding
        return gains[kind] * (1 - 0.0003 * doubt), -list(AXES).index(frame.axes)

    best = max(gains, key=merit)
    return _advice(helped[best], best[0], len(chains), delivered, method_frame)


def _kind(frame: Frame) -> Frame:
    """The frame with a stand-in for each number that it has."""
    scale, offset = 1.0 if frame.scale == 1 else 2.0, (float(any(frame.offset)), 0.0, 0.0)
    return replace(frame, scale=scale, offset=offset, margin=0.25 if frame.margin else 0.0)


def _has_numbers(frame: Frame) -> bool:
    return frame != Frame(frame.axes, rescaling=frame.rescaling)


def _helped(trials: list[_Trial], astray: Mapping[str, Evidence], chains: int, delivered: int) -> list[_Trial]:
    """The chains to name for one kind of hint; none if chance could explain its gains."""
    decisive = [trial for trial in trials if trial.decisive]
    gaining = [trial for trial in trials if trial.gain > 0]
    if _has_numbers(trials[0].frame) and 2 * len(decisive) < chains:  # else a method's own slips would count
        return [trial for trial in decisive if trial.chain in astray]
    # A mirror of a symmetric host gains little at each turn, but gains it wherever the edits are lopsided.
    turns = sum(after >= before + SMALL_GAIN for trial in gaining for before, after in trial.ious)
    exact = all(after >= 0.99 for trial in trials for _, after in trial.ious)
    if 2 * len(gaining) >= chains and 3 * turns >= delivered and (len(gaining) > 2 or exact):
        return gaining
    return decisive


def _common_frame(trials: list[_Trial]) -> Frame | None:
    """The frame with the median numbers, if most chains suggest much the same ones."""
    frames = [trial.frame for trial in trials]
    numbers = np.array([[np.log(frame.scale), *frame.offset, frame.margin] for frame in frames])
    middle = int(np.abs(numbers - np.median(numbers, axis=0)).sum(1).argmin())
    size = np.abs(numbers[middle]).max() if any(frames[middle].offset) else 0.4  # scales and margins have no unit
    agreeing = np.abs(numbers - numbers[middle]).max(1) <= _SAME_NUMBERS * size
    return frames[middle] if agreeing.mean() > 0.5 else None


def _advice(trials: list[_Trial], compounding: bool, chains: int, delivered: int, method_frame: object) -> FrameWarning:
    ious = [pair for trial in trials for pair in trial.ious]
    old, new = (fmean(column) for column in zip(*ious))
    common = _common_frame(trials)
    seen = common or trials[0].frame
    frame = common or Frame(seen.axes, rescaling="fit-box")
    flag: str | None = f"--frame {frame}"
    words = [
        f"{len(ious):,} of {delivered:,} outputs (see {trials[0].chain}) look to be in the wrong frame: "
        f"{seen.description} would raise their IoU from {old:.2f} to {new:.2f}."
    ]
    if corrected := _corrected_method_frame(method_frame, seen):
        flag = f"--method-frame {corrected}"
        words.append(
            f"The method answers in other axes than --method-frame {method_frame} says, and each turn starts from the "
            f"last, so the error compounds. Make a new run with {flag}."
        )
    elif compounding and common and method_frame in (None, "chain"):
        flag = f"--method-frame {COMPOUNDING}{frame}"
        words.append(
            "The error compounds: each turn adds it again to the method's own last output, so no --frame undoes it. "
            f"Make a new run with {flag}."
        )
    elif compounding and common:
        flag = None
        words.append("The error compounds, so no --frame undoes it. Correct the frame, and make a new run.")
    elif not common:
        words.append(
            f"The numbers differ from chain to chain, so correct the method, or pass {flag}, which ranks apart."
        )
    elif 2 * len(trials) < chains:
        words.append(f"That was not applied. Correct those files, since {flag} would move the other chains too.")
    else:
        words.append(f"That was not applied; to apply it to every output, pass {flag}.")
    if not compounding and frame.rescaling.endswith("cube"):
        # The two rescalings differ only once an edit changes the box, and a method that normalises does so each turn.
        each = replace(frame, rescaling="unit-cube")
        plain = each == Frame(rescaling="unit-cube", margin=frame.margin)
        better = each if plain else f"{COMPOUNDING}{each}"
        words.append(
            "If the method normalises its own input, the error compounds and its later inputs were wrong too: "
            f"a new run with --method-frame {better} is then better."
        )
    if method_frame not in (None, "chain") and not corrected:
        words.append(f"These outputs were already mapped by --method-frame {method_frame}, which may be the cause.")
    return FrameWarning(
        frame=str(frame),
        flag=flag,
        turns=len(ious),
        chains=[trial.chain for trial in trials],
        iou=old,
        iou_if_applied=new,
        message=" ".join(words),
    )


def _corrected_method_frame(method_frame: object, error: Frame) -> str | None:
    """The run's --method-frame with a turn of the axes added, which in the chain's frame shows as `error`.

    The method turned the model about its own origin. That explains the offset, which differs from chain to chain.
    """
    if method_frame in (None, "chain") or error.axes == UNTURNED or error.scale != 1 or error.rescaling:
        return None
    try:
        given, returned = parse_method_frame(str(method_frame))
    except EditHeroError:  # a run.json written by hand
        return None
    turn = AXES[error.axes] @ AXES[returned.axes]
    returned = replace(returned, axes=next(axes for axes, matrix in AXES.items() if np.array_equal(matrix, turn)))
    return str(given) if given == returned else f"{given}:{returned}"
