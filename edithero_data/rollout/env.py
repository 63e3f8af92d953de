"""The chains as an environment for reinforcement learning."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from edithero_data.core.errors import EditHeroError, MeshError, check_choice
from edithero_data.core.files import PathLike, write_bytes
from edithero_data.dataset.reader import Dataset, Names, load
from edithero_data.dataset.subsets import select_chains
from edithero_data.mesh import Mesh, MeshLike, Node
from edithero_data.rollout.faults import MethodError
from edithero_data.rollout.request import MASK, Request
from edithero_data.rollout.scratch import Scratch
from edithero_data.rollout.turn import PLAIN_INPUTS, Answer, OpenTurn, Rules, extra_inputs
from edithero_data.scoring.in_memory import TurnScores, score_turn

_INVALID = (MethodError, MeshError)  # the mesh's own faults; any other is raised, and never becomes a reward


class StepInfo(TypedDict, total=False):
    """What `Env` tells the trainer, and a method must not see."""

    chain: str
    turn: int  # the one just played; 0 after `reset`
    turns: int  # in the chain
    scores: Mapping[str, float | None]  # of a valid mesh: every key of that turn, computed when it is read
    error: str  # why the mesh was invalid


class Env:
    """Steps through chains with gymnasium's signatures. An episode is one chain, and an action is a mesh.

    An observation is the `Request` that `run` would give, so the same function serves for both. The reward is the
    turn's `overall`, or 0 where that is undefined. An invalid mesh ends the episode with a reward of 0.

    Args:
        data: The dataset: a folder, a Hub id or a Dataset.
        split: Whose chains to play. Naming a chain of another split under `chains` or `subset` is an error.
        chains: Only these chain ids.
        family: Only these families.
        subset: Only a named subset, or the ids in a file.
        give: Privileged inputs to add: "mask", "operation" or both.
        method_frame: The frame in which meshes are given and taken, such as "z-up+unit-cube".

    Example:
        >>> env = Env(data="edithero", split="train")
        >>> request, info = env.reset(seed=0)
        >>> request, reward, terminated, truncated, info = env.step(request.mesh)  # changes nothing
        >>> reward
        0.0
    """

    def __init__(
        self,
        data: PathLike | Dataset = "edithero",
        split: str = "train",
        *,
        chains: Names = None,
        family: Names = None,
        subset: PathLike | None = None,
        give: Names = None,
        method_frame: str = "chain",
    ) -> None:
        self.dataset = load(data)
        named = chains if subset is None else select_chains(self.dataset, chains, family, split, subset)[0]
        self.chains = self.dataset.select_within(split, named, family)
        self._rules = Rules(PLAIN_INPUTS | extra_inputs(give), method_frame)
        self._random: np.random.Generator | None = None  # made on first use, so that forked workers differ
        self._scratch: Scratch | None = None
        self._turn: OpenTurn | None = None
        self._last: TurnScores | None = None  # of the episode's latest step

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[Request, StepInfo]:
        """Start a chain, drawn at random.

        Args:
            seed: Fixes this and all later draws, and the seed of each request.
            options: `{"chain": id}` starts that chain.

        Returns:
            The first request, and the chain's id and length.
        """
        for key in options or ():
            check_choice("option", key, ["chain"])
        if seed is not None or self._random is None:
            self._random = np.random.default_rng(seed)
        drawn, episode_seed = self.chains[self._random.integers(len(self.chains))], int(self._random.integers(2**31))
        id = str((options or {}).get("chain", drawn))
        if id not in self.chains:
            raise EditHeroError(f"{id} is not one of this environment's chains, which `env.chains` lists.")
        chain, rules = self.dataset[id], replace(self._rules, seed=episode_seed)
        self._scratch = Scratch()  # the last episode's folder goes with its object
        self._turn, self._last = OpenTurn(self.dataset, chain, 1, None, rules, self._new_folder()), None
        self._turn.request.memory.mkdir()
        return _LazyRequest.of(self._turn), {"chain": id, "turn": 0, "turns": len(chain)}

    def step(self, action: MeshLike | None) -> tuple[Request | None, float, bool, bool, StepInfo]:
        """Answer the open turn, and move on to the next.

        Args:
            action: The edited mesh in any usual form, or None after writing `request.output`.

        Returns:
            The next request, or None at the end; the reward; whether the episode has ended; False, since episodes
            are never cut short; and the turn's details.
        """
        turn = self._open_turn()
        info: StepInfo = {"chain": turn.chain.id, "turn": turn.number, "turns": len(turn.chain)}
        try:
            answer, scores, reward = self._judge(action)
        except _INVALID as error:
            self.close()
            return None, 0.0, True, False, {**info, "error": str(error)}
        info["scores"] = self._last = scores
        if turn.number == len(turn.chain):
            self.close()
            return None, reward, True, False, info
        self._turn = OpenTurn(self.dataset, turn.chain, turn.number + 1, answer, turn.rules, self._new_folder())
        turn.request.memory.mkdir(exist_ok=True)  # a method may have tidied it away
        turn.request.memory.rename(self._turn.request.memory)
        shutil.rmtree(turn.request.folder, ignore_errors=True)
        return _LazyRequest.of(self._turn), reward, False, False, info

    def score(self, action: MeshLike | None) -> float:
        """The reward that `step` would give, without moving on. Several threads may call this at once.

        Args:
            action: A candidate for the open turn, as for `step`.

        Returns:
            Its reward, which is 0 for an invalid mesh.
        """
        try:
            return self._judge(action)[2]
        except _INVALID:
            return 0.0

    def close(self) -> None:
        """End the episode, and delete its files. `reset` starts another."""
        self._turn = self._last = self._scratch = None

    def __enter__(self) -> "Env":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        """A copy has no episode, whose files would be the original's."""
        return {**vars(self), "_turn": None, "_last": None, "_scratch": None}

    def _open_turn(self) -> OpenTurn:
        if self._turn is None:
            raise EditHeroError("No episode is under way. Call env.reset() first, and again after one has ended.")
        return self._turn

    def _judge(self, action: MeshLike | None) -> tuple[Answer, TurnScores, float]:
        turn = self._open_turn()
        answer = turn.accept(action)
        scores = score_turn(turn.chain, 1, answer.mesh) if self._last is None else self._last.following(answer.mesh)
        return answer, scores, scores["overall"] or 0.0

    def _new_folder(self) -> Path:
        assert self._scratch is not None
        return Path(tempfile.mkdtemp(prefix="turn-", dir=self._scratch.path))


def _copied(mesh: Mesh) -> Mesh:
    """With arrays of its own, as if read from a file. A policy that changes them in place must not change the truth."""

    def copy(node: Node) -> Node:
        primitives = (p.reindexed(np.arange(len(p.positions)), p.faces.copy()) for p in node.primitives)
        return replace(node, primitives=tuple(primitives))

    return replace(mesh, nodes=tuple(map(copy, mesh.nodes)))


@dataclass(frozen=True)
class _LazyRequest(Request):
    """Writes each file when its path is first read, so a step pays only for the inputs that a policy uses."""

    _turn: Callable[[], OpenTurn | None] = field(kw_only=True, repr=False, compare=False)

    @classmethod
    def of(cls, turn: OpenTurn) -> "_LazyRequest":
        # A trainer may keep old requests. They must not keep the turn's meshes alive.
        request = cls(**vars(turn.request), _turn=weakref.ref(turn))
        if request.mask is not None:
            request._input(MASK)
        return request

    def read_mesh(self) -> Mesh:
        turn = self._turn()
        return super().read_mesh() if turn is None else _copied(turn.previous.mesh).transformed(turn.to_method)

    def _input(self, name: str) -> Path:
        turn, path = self._turn(), self.folder / name
        if turn is not None and self.folder.is_dir() and not path.exists():
            write_bytes(path, turn.files()[name]())
        return path

    def __reduce__(self) -> tuple[object, ...]:
        """Another process gets a plain request, whose files are all there."""
        self.to_json()
        return Request, tuple(getattr(self, each.name) for each in fields(Request))
