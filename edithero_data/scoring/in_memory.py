"""Scores one turn of one chain with no files, quickly enough to be a reward."""

import itertools
import logging
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from edithero_data.core.cache import Cache
from edithero_data.core.errors import EditHeroError
from edithero_data.dataset.chain import Chain
from edithero_data.mesh import Mesh, MeshLike, as_mesh
from edithero_data.scoring.keys import VOXEL_KEYS, Scores, score_keys
from edithero_data.scoring.metrics.truth import Truth
from edithero_data.scoring.metrics.voxels import voxel_scores
from edithero_data.scoring.settings import Settings
from edithero_data.scoring.submission.colours import LOOKS_SRGB, from_srgb, looks_srgb
from edithero_data.scoring.submission.delivery import Output, TrueOutput
from edithero_data.scoring.submission.files import with_readable_textures
from edithero_data.scoring.submission.objects import has_linear_colours
from edithero_data.scoring.turn_scores import TurnScorer

log = logging.getLogger(__name__)
_WARM_CHAINS, _WARM_OUTPUTS = 16, 8
_COLOUR_CHECKS = 32  # one in this many meshes with vertex colours is compared with the host's, which takes a while
_coloured = itertools.count()


class TurnScores(Mapping[str, float | None]):
    """One turn's scores by key, None where undefined. Each is computed when it is first read.

    It holds on to the meshes, so keep the numbers that you need, or `dict(scores)`, rather than this object.
    """

    def __init__(self, scorer: TurnScorer, turn: int, output: Output, previous: Output) -> None:
        self._scorer, self._turn, self._output, self._previous = scorer, turn, output, previous
        self._keys = score_keys(scorer.settings.metrics)
        self._known: Scores = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is doubtful about the mesh, such as a texture that could not be read."""
        return self._output.mesh.warnings

    def following(self, mesh: MeshLike) -> "TurnScores":
        """The scores of `mesh` on the next turn, with this turn's output as its input.

        What is known of the chain and of that input is handed on, however many other chains were scored in between.
        """
        turn = _checked_turn(self._scorer.truth.chain, self._turn + 1)
        return TurnScores(self._scorer, turn, _output(self._scorer, mesh), self._output)

    def __getitem__(self, key: str) -> float | None:
        if key not in self._keys:
            raise KeyError(key)
        if key not in self._known:
            self._known |= {key: None} | self._group_of(key)
        return self._known[key]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[type, tuple[Scores]]:
        """It leaves a DataLoader's worker as a plain dict."""
        return dict, (dict(self),)

    def _group_of(self, key: str) -> Scores:
        """The key, and the others that cost no more."""
        if key in VOXEL_KEYS:
            return voxel_scores(self._scorer.truth, self._turn, self._output.cells, self._previous.cells)
        return self._scorer.scores(self._turn, self._output, self._previous, [key])


def score_turn(
    chain: Chain,
    turn: int,
    mesh: MeshLike,
    *,
    previous: MeshLike | None = None,
    metrics: str = "image",
    vertex_colors: str = Settings.vertex_colors,
    lpips: str = Settings.lpips,
    dino: str = Settings.dino,
) -> TurnScores:
    """Score one output in memory. The values equal those that `edithero score` gives for the same mesh in a file.

    It is safe in threads and in DataLoader workers. Work on the true states is kept for the last 16 chains, and work
    on an output is reused when the same `Mesh` object comes back, as the next turn's `previous` for instance.

    Args:
        chain: The chain, as in `load("edithero")["G/wagon_s0"]`.
        turn: The turn that `mesh` answers, from 1.
        mesh: The method's output, in the chain's frame: a `Mesh`, a trimesh mesh or scene, `(vertices, faces)` with
            optional vertex colours as arrays or tensors, the bytes of a GLB, or a path.
        previous: The method's input, in any of those forms. None means the true previous state.
        metrics: "geometry", "image", "lpips" or "all", as in `score`.
        vertex_colors: "linear", as glTF says, or "srgb" for a trimesh or GLB that holds a picture's colours. Colours
            given as an array are always sRGB.
        lpips: The LPIPS backbone, "alex" or "vgg".
        dino: The DINOv2 model: a Hub id or a folder.

    Returns:
        A mapping with that turn's keys. Only what is read is computed, so `overall` alone is much quicker than all.

    Raises:
        MeshError: A mesh is invalid, which the command would count as undelivered. For one that is too costly to draw,
            this comes when a key is read.
        TypeError: `mesh` or `previous` is not a mesh.

    Example:
        >>> scores = edithero_data.score_turn(chain, 3, (vertices, faces, colours), previous=last)
        >>> scores["overall"]
    """
    if not isinstance(chain, Chain):
        raise EditHeroError(f"score_turn needs a Chain, such as load(data)[id], and not {type(chain).__name__}.")
    turn = _checked_turn(chain, turn)
    settings = Settings(metrics=metrics, vertex_colors=vertex_colors, lpips=lpips, dino=dino)
    scorer = _warm_scorer(_SameChain(chain.hash, chain), settings)
    before = _true_state(scorer, turn - 1) if previous is None else _output(scorer, previous)
    return TurnScores(scorer, turn, _output(scorer, mesh), before)


def _checked_turn(chain: Chain, turn: int) -> int:
    if not hasattr(turn, "__index__") or not 1 <= operator.index(turn) <= len(chain):
        raise EditHeroError(f"Chain {chain.id} has turns 1 to {len(chain)}, not {turn!r}.")
    return operator.index(turn)


@dataclass(frozen=True)
class _SameChain:
    """A dataset makes a new Chain object at each look-up, so chains are known by their hash."""

    hash: str
    chain: Chain = field(compare=False)


@lru_cache(_WARM_CHAINS)
def _warm_scorer(key: _SameChain, settings: Settings) -> TurnScorer:
    return TurnScorer(Truth(key.chain, settings.protocol), settings, Cache(None, code=""))


@lru_cache(_WARM_OUTPUTS)
def _true_state(scorer: TurnScorer, turn: int) -> Output:
    return TrueOutput(scorer.truth, turn)


def _output(scorer: TurnScorer, value: MeshLike) -> Output:
    """Only a Mesh is recognised when it comes back: the other forms can be changed in place."""
    return _known_output(scorer, value) if isinstance(value, Mesh) else _new_output(scorer, value)


def _new_output(scorer: TurnScorer, value: MeshLike) -> Output:
    mesh, settings, truth = as_mesh(value), scorer.settings, scorer.truth
    if settings.metrics != "geometry":
        mesh = with_readable_textures(mesh)
        if has_linear_colours(value) and any(primitive.colors is not None for primitive in mesh.primitives):
            if settings.vertex_colors == "srgb":
                mesh = from_srgb(mesh)
            elif next(_coloured) % _COLOUR_CHECKS == 0 and looks_srgb(mesh, truth.chain.state(0).mesh, truth.grid):
                _say_once(f'{LOOKS_SRGB}; give (vertices, faces, colours), or pass vertex_colors="srgb"')
    for warning in mesh.warnings:
        _say_once(warning)
    return Output(truth, lambda: mesh, digest="")


_known_output = lru_cache(_WARM_OUTPUTS)(_new_output)


@lru_cache(64)
def _say_once(warning: str) -> None:
    log.warning("A mesh given to score_turn is doubtful: %s.", warning)
