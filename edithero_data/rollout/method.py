"""What the runner needs from a method, and the baselines that bound every score."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from edithero_data.dataset.reader import Dataset
from edithero_data.mesh import read_mesh
from edithero_data.rollout.identity.hashes import Identity
from edithero_data.rollout.request import TRUTH, Request

Edit = Callable[[Request], object]  # returns a mesh in any usual form


@dataclass(frozen=True)
class Limits:
    """What one worker allows its method."""

    timeout: float | None = None  # seconds per turn
    environment: Mapping[str, str] = field(default_factory=dict)  # added to that of its processes
    files: Mapping[str, str] = field(default_factory=dict)  # the hashes that its files must have when a process starts


class Method:
    """A description of a method, which is pickled to each worker and opened there once."""

    name: str
    inputs: frozenset[str] = frozenset({"mesh", "image"})  # the files that it is given
    aligned = False  # its outputs are fitted to the true state
    built_in = False  # quick, and run in the worker itself: one worker per core, and no time limit
    keeps_state: bool | None = None  # between turns, other than in `memory`, which the runner sees; None if unknown
    sandboxed: bool | None = None  # kept from reading the dataset; None if it runs no code but ours

    def settings(self) -> dict[str, object]:
        """Everything that decides its outputs, as JSON. A run resumes only under equal settings."""
        return {}

    def identity(self) -> Identity:
        """Hashes of the code, configs and weights behind it. A run resumes only while they stay the same."""
        return Identity()

    def prepared(self, dataset: Dataset) -> "Method":
        """The method to run on this dataset. Raises EditHeroError, before any turn, if it cannot run here."""
        return self

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        """Yield the function that edits, and afterwards release whatever it held."""
        yield self.edit

    def edit(self, request: Request) -> object:
        """Do one turn, and return the result: a mesh in any usual form, or None after writing `request.output`."""
        raise NotImplementedError


class NoopMethod(Method):
    """Returns its input."""

    name, inputs, built_in, keeps_state = "noop", frozenset({"mesh"}), True, False

    def edit(self, request: Request) -> object:
        return request.mesh


class OracleMethod(Method):
    """Returns the true state."""

    name, inputs, built_in, keeps_state = "oracle", frozenset({"truth"}), True, False

    def edit(self, request: Request) -> object:
        return request.folder / TRUTH


class RemeshMethod(OracleMethod):
    """Returns the true state's outer surface, rebuilt from a grid: the best that a remeshing method can do."""

    name = "remesh"

    def edit(self, request: Request) -> object:
        from edithero_data.geometry.remesh import remesh

        return remesh(read_mesh(request.folder / TRUTH))
