"""The frames that a mesh may be in, their notation, and the transforms that bring it into a chain's.

A frame is written as the steps that take a file's coordinates to the chain's, joined by `+`, as in
`z-up+unit-cube+margin=0.1`. Each is optional, and they come in this order: axes, scale, offset, rescaling, margin.
"""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np

from edithero_data.core.errors import EditHeroError
from edithero_data.mesh.model import from_unit_cube, similarity, transform_points

UNTURNED = "x,y,z"
# Each is the counter-clockwise turn that is applied to the file. z-up is the turn by 270° about x.
NAMED_AXES = {
    "z-up": "x,z,-y", "x90": "x,-z,y", "y90": "z,y,-x", "z90": "-y,x,z", "y270": "-z,y,x", "z270": "y,-x,z",
    "x180": "x,-y,-z", "y180": "-x,y,-z", "z180": "-x,-y,z",
}  # fmt: skip
RESCALINGS = {
    "start-cube": "undoing one normalisation of the host to the unit cube",
    "unit-cube": "undoing a normalisation of every turn's input to the unit cube",
    "fit-box": "fitting each output's bounding box to the true state's",
}
_NAME_OF_AXES = {axes: name for name, axes in NAMED_AXES.items()}
_OTHER_SPELLINGS = {"chain": UNTURNED, "y-up": UNTURNED, "x270": NAMED_AXES["z-up"]}


def _all_axes() -> dict[str, np.ndarray]:
    matrices = {}
    for order in itertools.permutations(range(3)):
        for signs in itertools.product((1, -1), repeat=3):
            matrix = np.diag([0.0, 0.0, 0.0, 1.0])
            matrix[range(3), order] = signs
            matrices[",".join(("-" if sign < 0 else "") + "xyz"[i] for sign, i in zip(signs, order))] = matrix
    return {axes: matrices[axes] for axes in (UNTURNED, *NAMED_AXES.values(), *matrices)}


AXES = _all_axes()  # the (4, 4) matrices of all 48 orders and signs, the familiar ones first


@dataclass(frozen=True)
class Frame:
    """How to get from a method's coordinates to a chain's. `str` gives its name, and `parse_frame` reads one."""

    axes: str = UNTURNED  # what the file's point (x, y, z) is read as
    scale: float = 1.0
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    rescaling: str = ""  # a key of RESCALINGS, or none
    margin: float = 0.0  # left empty on each side of the unit cube, so that the longest side is 1 - 2 * margin

    def __str__(self) -> str:
        return "+".join(name for name, _ in self._steps()) or "chain"

    @property
    def description(self) -> str:
        """Its steps in words."""
        return " and ".join(words for _, words in self._steps()) or "applying no transform"

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(AXES[self.axes]) < 0)

    def to_chain(self, box: np.ndarray) -> np.ndarray:
        """(4, 4), from this frame to the chain's. `box`, (2, 3) in the chain's frame, is what the unit cube held."""
        fixed = similarity(self.scale, self.offset) @ AXES[self.axes]
        return from_unit_cube(box) @ similarity(1 / (1 - 2 * self.margin)) @ fixed if self.rescaling else fixed

    def from_chain(self, box: np.ndarray) -> np.ndarray:
        """The inverse of `to_chain`."""
        return np.linalg.inv(self.to_chain(box))

    def _steps(self) -> list[tuple[str, str]]:
        steps = []
        if name := _NAME_OF_AXES.get(self.axes):
            words = "turning Z-up to Y-up" if name == "z-up" else f"turning {name[1:]}° about {name[0].upper()}"
            steps.append((name, words))
        elif self.axes != UNTURNED:
            words = f"reading (x, y, z) as ({self.axes.replace(',', ', ')})"
            steps.append((self.axes, f"undoing a mirror by {words}" if self.mirrored else words))
        if self.scale != 1:
            steps.append((f"scale={_text(self.scale)}", f"scaling by {_text(self.scale)}"))
        if any(self.offset):
            numbers = [_text(value) for value in self.offset]
            steps.append((f"offset={','.join(numbers)}", f"adding the constant offset ({', '.join(numbers)})"))
        if self.rescaling:
            steps.append((self.rescaling, RESCALINGS[self.rescaling]))
        if self.margin:
            steps.append((f"margin={_text(self.margin)}", f"allowing for a margin of {_text(self.margin)}"))
        return steps


_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_NOTATION = re.compile(
    rf"(?:(?P<axes>{'|'.join(NAMED_AXES | _OTHER_SPELLINGS)}|[-+]?[xyz],[-+]?[xyz],[-+]?[xyz])\+)?"
    rf"(?:scale=(?P<scale>{_NUMBER})\+)?"
    rf"(?:offset=(?P<offset>{_NUMBER},{_NUMBER},{_NUMBER})\+)?"
    rf"(?:(?P<rescaling>{'|'.join(RESCALINGS)})\+)?"
    rf"(?:margin=(?P<margin>{_NUMBER})\+)?"
)


def parse_frame(text: str) -> Frame:
    """Read a frame's name, such as "z-up", "-x,y,z" or "x,z,y+unit-cube+margin=0.1"."""
    match = _NOTATION.fullmatch(text.lower().replace(" ", "") + "+") if isinstance(text, str) else None
    if match is None:
        raise EditHeroError(
            f"Unknown frame {text!r}. Use chain, or join these with +, in this order: axes (as in x,z,-y, or one of "
            f"{', '.join(NAMED_AXES)}), scale=S, offset=X,Y,Z, a rescaling ({', '.join(RESCALINGS)}), margin=M."
        )
    axes = (match["axes"] or UNTURNED).replace("+", "")
    frame = Frame(
        (NAMED_AXES | _OTHER_SPELLINGS).get(axes, axes),
        float(match["scale"] or 1),
        tuple(map(float, (match["offset"] or "0,0,0").split(","))),
        match["rescaling"] or "",
        float(match["margin"] or 0),
    )
    if frame.axes not in AXES:
        raise EditHeroError(f"The frame {text!r} must name each of x, y and z once, as in x,z,-y.")
    if not (frame.scale > 0 and all(map(math.isfinite, (frame.scale, *frame.offset)))):
        raise EditHeroError(f"The frame {text!r} needs a scale above 0, and finite numbers.")
    if match["margin"] and not (frame.rescaling in ("start-cube", "unit-cube") and 0 <= frame.margin < 0.5):
        raise EditHeroError(f"In the frame {text!r}, a margin must be under 0.5 and follow unit-cube or start-cube.")
    if frame.rescaling == "fit-box" and frame != Frame(frame.axes, rescaling="fit-box"):
        raise EditHeroError(f"In the frame {text!r}, fit-box finds the scale and the offset itself. Leave them out.")
    return frame


def parse_method_frame(text: str) -> tuple[Frame, Frame]:
    """The frame that a method is given its input in, and the one that it answers in: "A:B", or one name for both."""
    names = text.split(":", 1) if isinstance(text, str) else [text]
    given, returned = parse_frame(names[0]), parse_frame(names[-1])
    if "fit-box" in (given.rescaling, returned.rescaling):
        raise EditHeroError("A method cannot be run in fit-box, which needs the answer. Use unit-cube or start-cube.")
    return given, returned


@dataclass(frozen=True, eq=False)
class Boxes:
    """The (2, 3) boxes that rescalings refer to at one turn."""

    start: np.ndarray  # the host's
    target: np.ndarray  # the true state's
    output: np.ndarray  # the file's, as it is
    first_input: np.ndarray  # the true state's that the method last started from
    earlier: tuple[np.ndarray, ...]  # the files' since then, as they are

    def matrix(self, frame: Frame) -> np.ndarray:
        """(4, 4), from the file's coordinates to the chain's."""
        if frame.rescaling == "fit-box":
            own = from_unit_cube(moved_box(AXES[frame.axes], self.output))
            return from_unit_cube(self.target) @ np.linalg.inv(own) @ AXES[frame.axes]
        if frame.rescaling != "unit-cube":
            return frame.to_chain(self.start)
        matrix = frame.to_chain(self.first_input)
        for box in self.earlier:  # each output, mapped back, was the next turn's input
            matrix = frame.to_chain(moved_box(matrix, box))
        return matrix

    def compounded(self, frame: Frame) -> np.ndarray:
        """The same, for a method that moved whatever it was given into `frame`, again at every turn."""
        matrix = frame.to_chain(self.first_input)
        for box in self.earlier:
            matrix = matrix @ frame.to_chain(box)
        return matrix


def moved_box(matrix: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A (2, 3) box under a matrix that keeps the axes aligned."""
    return np.sort(transform_points(matrix, box), axis=0)


def _text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")
