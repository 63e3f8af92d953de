"""What geometry scoring needs to know about a chain's true states."""

from functools import cached_property, reduce

import numpy as np

from edithero_data.core.cache import Arrays, Cache
from edithero_data.core.fingerprints import fingerprint
from edithero_data.dataset.chain import Chain
from edithero_data.geometry import voxels
from edithero_data.geometry.regions import chain_grid, edit_region
from edithero_data.geometry.sampling import Samples, sample_surface
from edithero_data.geometry.topology import open_loops
from edithero_data.mesh import Mesh, Node
from edithero_data.scoring.protocol import PROTOCOL, Protocol

# Below this many triangles a state, working the truth out again is about as quick as reading it from disk.
_WORTH_CACHING = 20_000


class Truth:
    """Arrays indexed by turn, from 0, computed together on first use:

    - `cells`, `named_before`, `edit` and `edited`, each (T + 1, 64, 64): the cells of G_t, of N_t in G_(t-1), of the
      edit region E_t, and of E_1 to E_t together;
    - `points`, (T + 1, samples, 3), in chain sides from the grid's origin;
    - `boxes`, `areas`, `loops`, `pieces` and `triangles`.
    """

    def __init__(self, chain: Chain, protocol: Protocol = PROTOCOL, cache: Cache | None = None) -> None:
        self.chain, self.protocol, self._cache = chain, protocol, cache or Cache(None)
        self.grid = chain_grid(chain.box)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def voxelize(self, mesh: Mesh | Node) -> np.ndarray:
        return voxels.voxelize(*mesh.geometry, self.grid)

    def sample(self, mesh: Mesh, seed: int) -> Samples:
        return sample_surface(*mesh.geometry, self.protocol.samples, seed, self.grid.origin, self.grid.side)

    def in_edit(self, turn: int, points: np.ndarray) -> np.ndarray:
        """(N,) bool: which sample points lie in the turn's edit region."""
        return voxels.contains(self["edit"][turn], points, voxels.CELLS - 1)

    @cached_property
    def _arrays(self) -> Arrays:
        key = fingerprint("truth", self.chain.hash, self.protocol)
        return self._cache.arrays(key, self._compute, lambda found: bool(found["triangles"].mean() >= _WORTH_CACHING))

    def _compute(self) -> Arrays:
        by_node: dict[Node, np.ndarray] = {}

        def cells_of(nodes: list[Node]) -> np.ndarray:
            by_node.update({node: self.voxelize(node) for node in nodes if node not in by_node})
            return reduce(np.bitwise_or, (by_node[node] for node in nodes), voxels.empty())

        rows: list[dict] = []
        before, edited = Mesh(()), voxels.empty()
        for state, named in zip(self.chain.states(), [(), *(turn.slots for turn in self.chain.turns)]):
            mesh = state.mesh
            cells = cells_of(list(mesh.nodes))
            named_before = cells_of([node for node in before.nodes if node.name in named])
            edit = edit_region(named_before, cells_of([node for node in mesh.nodes if node.name in named]))
            before, edited = mesh, edited | edit
            samples = self.sample(mesh, self.protocol.reference_seed) if mesh.nodes else None
            corners = np.concatenate([node.bounds for node in mesh.nodes] or [np.reshape(self.chain.box, (2, 3))])
            rows.append(
                {
                    "cells": cells,
                    "named_before": named_before,
                    "edit": edit,
                    "edited": edited,
                    "points": samples.points if samples else np.zeros((self.protocol.samples, 3), np.float32),
                    "boxes": [corners.min(0), corners.max(0)],
                    "areas": samples.area if samples else 0.0,
                    "loops": open_loops(*mesh.geometry),
                    "pieces": voxels.components(cells),
                    "triangles": mesh.triangle_count,
                }
            )
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}
