"""What the runner needs from a method, and the two baselines that bound every score."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from edithero_data.dataset.reader import Dataset
from edithero_data.rollout.request import Request

TRUTH = "truth.glb"

Edit = Callable[[Request], Path]


@dataclass(frozen=True)
class Limits:
    """What one worker allows its method."""

    timeout: float | None = None  # seconds per turn
    environment: Mapping[str, str] = field(default_factory=dict)  # added to that of its processes


class Method:
    """A description of a method, which is pickled to each worker and opened there once."""

    name: str
    inputs: frozenset[str] = frozenset({"mesh", "image"})  # the files that it is given
    aligned = False  # its outputs are fitted to the true state
    built_in = False  # quick, and run in the worker itself: one worker per core, and no time limit

    def settings(self) -> dict[str, object]:
        """Everything that decides its outputs, as JSON. A run resumes only under equal settings."""
        return {}

    def prepared(self, dataset: Dataset) -> "Method":
        """The method to run on this dataset. Raises EditHeroError, before any turn, if it cannot run here."""
        return self

    @contextmanager
    def open(self, limits: Limits) -> Iterator[Edit]:
        """Yield the function that edits, and afterwards release whatever it held."""
        yield self.edit

    def edit(self, request: Request) -> Path:
        """Do one turn, and return the file that holds the result."""
        raise NotImplementedError


class NoopMethod(Method):
    """Returns its input."""

    name, inputs, built_in = "noop", frozenset({"mesh"}), True

    def edit(self, request: Request) -> Path:
        return request.mesh


class OracleMethod(Method):
    """Returns the true state."""

    name, inputs, built_in = "oracle", frozenset({"truth"}), True

    def edit(self, request: Request) -> Path:
        return request.folder / TRUTH
