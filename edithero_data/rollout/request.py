"""Everything that a method is given for one turn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edithero_data.mesh import Mesh, read_mesh
from edithero_data.render.cameras import Camera

MESH, IMAGE, SOURCE_IMAGE, MASK, IMAGE_MASK = "input.glb", "target.png", "source.png", "mask.glb", "mask.png"
TRUTH = "truth.glb"  # only for the baselines that are made from it
LOG, TRANSCRIPT = "log.txt", "transcript.json"  # files of a turn's folder that are kept beside its mesh
USAGE = "usage.json"  # what the turn has cost so far, for a method whose calls must count even if the run is killed
PATHS = ("folder", "mesh", "image", "source_image", "output", "memory", "mask", "image_mask")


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

    The files are the properties `mesh`, `image`, `source_image`, `image_mask`, `output` and `memory`.

    Attributes:
        folder: New for this turn, and deleted afterwards.
        turn: The turn's number, from 1.
        instruction: The edit to make.
        history: The earlier instructions, oldest first.
        camera: That of the pictures, in the frame of `mesh`.
        operation: "add", "remove", "replace" or "retexture". None unless the run gives it.
        mask: A GLB of the parts to edit, before and after the edit. None unless the run gives it.
        usage: Add to its `calls`, `input_tokens` and `output_tokens`, which reports show as the cost.
        seed: A number below 2**31 for random choices, fixed by the run's seed, the chain and the turn.

    Example:
        >>> def edit(request: Request) -> Mesh:
        ...     return my_model(request.read_mesh(), request.instruction, request.image, seed=request.seed)
    """

    folder: Path
    turn: int
    instruction: str
    history: tuple[str, ...]
    camera: Camera
    operation: str | None = None
    mask: Path | None = None
    usage: Usage = field(default_factory=Usage)
    seed: int = 0

    @property
    def mesh(self) -> Path:
        """The GLB to edit: the method's own previous output, or the host on turn 1."""
        return self._input(MESH)

    @property
    def image(self) -> Path:
        """An RGBA PNG of the wanted result."""
        return self._input(IMAGE)

    @property
    def source_image(self) -> Path:
        """An RGBA PNG of `mesh`, from the same camera and of the same size as `image`."""
        return self._input(SOURCE_IMAGE)

    @property
    def image_mask(self) -> Path | None:
        """Only with `mask`: an 8-bit grey PNG that is 255 where the edit shows in `image`, and 0 elsewhere."""
        return None if self.mask is None else self._input(IMAGE_MASK)

    @property
    def output(self) -> Path:
        """Where to write the edited GLB."""
        return self.folder / "output.glb"

    @property
    def memory(self) -> Path:
        """A folder holding whatever the method left in it on this chain's previous turn, such as latents."""
        return self.folder / "memory"

    def read_mesh(self) -> Mesh:
        """The mesh to edit, as an object. In `Env` this needs no file, which saves encoding its textures."""
        return read_mesh(self.mesh)

    def _input(self, name: str) -> Path:
        return self.folder / name

    def to_json(self) -> dict[str, object]:
        paths = {name: getattr(self, name) for name in PATHS}
        return {
            **{name: None if path is None else str(path) for name, path in paths.items()},
            **{name: getattr(self, name) for name in ("turn", "instruction", "history", "operation", "seed")},
            "camera": self.camera.to_json(),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Request":
        given = fields["turn"], fields["instruction"], tuple(fields["history"]), Camera.from_json(fields["camera"])
        mask = None if fields["mask"] is None else Path(fields["mask"])
        return cls(Path(fields["folder"]), *given, fields["operation"], mask, seed=fields["seed"])


# It returns a mesh in any usual form, or None after writing `request.output`.
Editor = Callable[[Request], object]
