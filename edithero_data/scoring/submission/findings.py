"""What a user must be told about a submission, gathered from its rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypedDict

from edithero_data.geometry.frames import FRAMES, describe_frame
from edithero_data.scoring.submission.layout import Submission

_EXPLAINED = 0.9  # IoU


class Evidence(NamedTuple):
    """One delivered turn."""

    chain: str
    iou: float
    frames: Mapping[str, float]  # the frames that would raise its IoU a lot, and to what


class FrameWarning(TypedDict):
    frame: str
    flag: str
    turns: int
    chains: list[str]
    iou: float
    iou_if_applied: float
    message: str


def frame_warning(evidence: Iterable[Evidence]) -> FrameWarning | None:
    """The one frame that would help most."""
    by_chain = defaultdict(list)
    delivered: Counter[str] = Counter()
    for row in evidence:
        delivered[row.chain] += 1
        for frame, iou in row.frames.items():
            by_chain[frame, row.chain].append((row.chain, row.iou, iou))
    helped: dict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for (frame, chain), turns in by_chain.items():
        # Turning a symmetric model can cancel its drift by chance. A real frame error lasts, or explains everything.
        if 2 * len(turns) >= delivered[chain] or max(iou for _, _, iou in turns) >= _EXPLAINED:
            helped[frame] += turns
    if not helped:
        return None
    gains = {frame: sum(after - before for _, before, after in turns) for frame, turns in helped.items()}
    # A simpler frame wins a near tie, and one that needs no truth wins over fitting to it.
    frame = next(frame for frame in FRAMES if gains.get(frame, 0) >= 0.97 * max(gains.values()))
    chains, before, after = zip(*helped[frame])
    old, new, flag = sum(before) / len(before), sum(after) / len(after), f"--frame {frame}"
    return {
        "frame": frame,
        "flag": flag,
        "turns": len(chains),
        "chains": sorted(set(chains)),
        "iou": old,
        "iou_if_applied": new,
        "message": (
            f"{len(chains):,} of {delivered.total():,} outputs (see {chains[0]}) look to be in the wrong frame: "
            f"{describe_frame(frame)} would raise their IoU from {old:.2f} to {new:.2f}. "
            f"That was not applied; to apply it to every output, pass {flag}."
        ),
    }


def layout_warnings(submission: Submission, lengths: Mapping[str, int]) -> list[str]:
    """Files that were ignored in a way that may surprise. `lengths` are the selected chains' numbers of turns."""
    warnings = list(submission.warnings)
    for id, files in sorted(submission.chains.items()):
        if id in lengths and (extra := [name for turn, name in sorted(files.names.items()) if turn > lengths[id]]):
            warnings.append(f"{extra[0]} was ignored: {id} has {lengths[id]} turns")
        if id in lengths and set(files.names) == set(range(lengths[id])):
            warnings.append(f"{id} has turns 0 to {lengths[id] - 1}, but the first edit's output must be turn01")
    return warnings
