"""The one training loop: seeded, annealed, and cached so that an interrupted run continues."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import xxhash

from edithero_data.core.cache import Arrays, Cache, code_digest
from edithero_data.core.errors import EditHeroError
from edithero_data.core.fingerprints import fingerprint
from edithero_data.core.parallel import track

Loss = Callable[[torch.nn.Module], torch.Tensor]


def tensor(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32)


def data_digest(*arrays: np.ndarray) -> list[object]:
    """What a cache key needs to know about training data."""
    return [(array.shape, xxhash.xxh3_128_hexdigest(array.tobytes())) for array in arrays]


def train(
    build: Callable[[], torch.nn.Module],
    loss: Loss,
    *,
    steps: int,
    rate: float,
    seed: int,
    key: Sequence[object],
    label: str | None = None,
) -> torch.nn.Module:
    """A frozen network that minimises `loss`, which draws its own batch. `key` names the network and its data."""
    with torch.random.fork_rng(devices=[]):  # the caller's random state is left alone
        torch.default_generator.manual_seed(seed)
        network = build()

        def optimise() -> Arrays:
            optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
            for step in track(range(steps), label):
                optimiser.param_groups[0]["lr"] = rate * min(20 * (step + 1) / steps, 1.5 * (1 - step / steps), 1)
                optimiser.zero_grad()
                loss(network).backward()
                optimiser.step()
            weights = {name: value.numpy() for name, value in network.state_dict().items()}
            if not all(np.isfinite(value).all() for value in weights.values()):
                raise EditHeroError(f"Training {key[0]} diverged. Lower its learning rate.")
            return weights

        cache = Cache(code=code_digest(("core", "mesh", "geometry", "rasa")))
        weights = cache.arrays(fingerprint("rasa", torch.__version__, steps, rate, seed, *key), optimise)
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return network.requires_grad_(False).eval()
