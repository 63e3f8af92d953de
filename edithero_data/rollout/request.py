"""Everything that a method is given for one turn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edithero_data.render.cameras import Camera

LOG, TRANSCRIPT = "log.txt", "transcript.json"  # files of a turn's folder that are kept beside its mesh
PATHS = ("folder", "mesh", "image", "output", "memory", "mask")


@dataclass
class Usage:
    """What a turn cost. A method adds to the counts; the runner times it, unless `seconds` is set."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float | None = None


@dataclass(frozen=True)
class Request:
    """One turn's inputs. It names neither the chain nor the dataset, and all its paths are absolute.

    Example:
        >>> def edit(request: Request) -> Mesh:
        ...     return my_model(read_mesh(request.mesh), request.instruction, request.image)
    """

    folder: Path  # new for this turn, and deleted afterwards
    turn: int  # from 1
    instruction: str
    history: tuple[str, ...]  # the earlier instructions, oldest first
    camera: Camera  # of `image`, in the frame of `mesh`
    operation: str | None = None  # only on request
    mask: Path | None = None  # only on request: a GLB of the named parts, before and after the edit
    usage: Usage = field(default_factory=Usage)

    @property
    def mesh(self) -> Path:
        """The GLB to edit: the method's own previous output, or the host on turn 1."""
        return self.folder / "input.glb"

    @property
    def image(self) -> Path:
        """An RGBA PNG of the wanted result."""
        return self.folder / "target.png"

    @property
    def output(self) -> Path:
        """Where to write the edited GLB."""
        return self.folder / "output.glb"

    @property
    def memory(self) -> Path:
        """A folder holding whatever the method left in it on this chain's previous turn, such as latents."""
        return self.folder / "memory"

    def to_json(self) -> dict[str, object]:
        return {
            **{name: (path := getattr(self, name)) and str(path) for name in PATHS},
            **{name: getattr(self, name) for name in ("turn", "instruction", "history", "operation")},
            "camera": self.camera.to_json(),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Request":
        given = fields["turn"], fields["instruction"], tuple(fields["history"]), Camera.from_json(fields["camera"])
        return cls(Path(fields["folder"]), *given, fields["operation"], fields["mask"] and Path(fields["mask"]))


# It returns a mesh in any usual form, or None after writing `request.output`.
Editor = Callable[[Request], object]
