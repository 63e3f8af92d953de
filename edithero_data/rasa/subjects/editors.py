"""Trains the paper's regressor, and editors against it with the paper's loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from edithero_data.core.errors import check_choice
from edithero_data.rasa.subjects.networks import ARCHITECTURES, perceptron
from edithero_data.rasa.subjects.training import data_digest, tensor, train

CONTENT_WEIGHT = 8.0


@dataclass(frozen=True)
class EditorSettings:
    steps: int = 1_000
    batch: int = 64
    rate: float = 1e-3


DEFAULT = EditorSettings()


class _Standardised(nn.Module):
    """Lets a network see latents of unit spread, whatever their scale. Losses stay in the latents' own units."""

    def __init__(self, network: nn.Module, latents: torch.Tensor) -> None:
        super().__init__()
        self.network = network
        self.mean = latents.mean(0)
        self.spread = float((latents - self.mean).square().mean().sqrt()) or 1.0


class _Regressor(_Standardised):
    def forward(self, latents: torch.Tensor) -> torch.Tensor:
        return 0.5 + self.network((latents - self.mean) / self.spread)


class _Editor(_Standardised):
    def forward(self, latents: torch.Tensor, changes: torch.Tensor) -> torch.Tensor:
        # Changes have a spread of about a third, and would otherwise be drowned by the latent.
        return latents + self.spread * self.network(torch.cat([(latents - self.mean) / self.spread, 3 * changes], 1))


def fit_regressor(
    latents: np.ndarray, attributes: np.ndarray, settings: EditorSettings = DEFAULT, *, seed: int = 0
) -> nn.Module:
    """A frozen four-layer MLP from (N, D) latents to (N, A) scaled attributes. Evaluation never uses it."""
    codes, wanted = tensor(latents), tensor(attributes)

    def loss(regressor: nn.Module) -> torch.Tensor:
        rows = torch.randint(len(codes), (settings.batch,))
        return nn.functional.mse_loss(regressor(codes[rows]), wanted[rows])

    return train(
        lambda: _Regressor(perceptron(codes.shape[1], wanted.shape[1], 4), codes),
        loss,
        steps=settings.steps,
        rate=settings.rate,
        seed=seed,
        key=["the regressor", settings, data_digest(latents, attributes)],
    )


def editing_loss(editor: nn.Module, regressor: nn.Module, latents: torch.Tensor) -> torch.Tensor:
    """‖R(z') − (R(z) + ε)‖² + 8‖z' − z‖², each averaged over its own dimensions, for a random ε that stays in range."""
    before = regressor(latents)
    wanted = (before + 2 * torch.rand_like(before) - 1).clamp(0, 1)
    edited = editor(latents, wanted - before)
    return (regressor(edited) - wanted).square().mean() + CONTENT_WEIGHT * (edited - latents).square().mean()


def fit_editor(
    name: str, latents: np.ndarray, attributes: np.ndarray, settings: EditorSettings = DEFAULT, *, seed: int = 0
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Train one of `ARCHITECTURES` on these shapes, against a regressor trained on the same shapes."""
    check_choice("architecture", name, ARCHITECTURES)
    codes, regressor = tensor(latents), fit_regressor(latents, attributes, settings, seed=seed)
    editor = train(
        lambda: _Editor(ARCHITECTURES[name](codes.shape[1], attributes.shape[1]), codes),
        lambda editor: editing_loss(editor, regressor, codes[torch.randint(len(codes), (settings.batch,))]),
        steps=settings.steps,
        rate=settings.rate,
        seed=seed,
        key=[name, settings, data_digest(latents, attributes)],
    )
    return lambda sources, changes: editor(tensor(sources), tensor(changes)).numpy()
