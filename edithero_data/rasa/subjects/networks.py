"""The editors' architectures. Each maps a latent joined to an attribute change, (B, D + A), to a step, (B, D)."""

from collections.abc import Callable

import torch
from torch import nn

WIDTH = 256


def perceptron(inputs: int, outputs: int, layers: int, relu: bool = True) -> nn.Sequential:
    sizes = [inputs, *[WIDTH] * (layers - 1), outputs]
    modules: list[nn.Module] = []
    for before, after in zip(sizes, sizes[1:]):
        modules += [nn.ReLU() if relu and modules else nn.Identity(), nn.Linear(before, after)]
    return nn.Sequential(*modules)


class KanLayer(nn.Module):
    """A learned function on every edge: a SiLU plus a cubic B-spline on an even grid over [-reach, reach]."""

    def __init__(self, inputs: int, outputs: int, intervals: int = 3, reach: float = 3.0) -> None:
        super().__init__()
        self.spacing = 2 * reach / intervals
        self.register_buffer("centres", torch.arange(-1, intervals + 2) * self.spacing - reach)
        self.base = nn.Linear(inputs, outputs)
        self.spline = nn.Linear(inputs * len(self.centres), outputs, bias=False)

    def basis(self, x: torch.Tensor) -> torch.Tensor:
        away = ((x[..., None] - self.centres) / self.spacing).abs()
        return ((2 - away).relu() ** 3 - 4 * (1 - away).relu() ** 3) / 6

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.base(nn.functional.silu(x)) + self.spline(self.basis(x).flatten(1))


class TransformerEditor(nn.Module):
    """An encoder over two tokens, the latent and the change. The step is read from both."""

    def __init__(self, code_size: int, attributes: int, width: int = 96) -> None:
        super().__init__()
        self.sizes = [code_size, attributes]
        self.embed = nn.ModuleList(nn.Linear(size, width) for size in self.sizes)
        self.encoder = nn.Sequential(
            *(nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, batch_first=True, norm_first=True) for _ in range(2))
        )
        self.out = nn.Linear(2 * width, code_size)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        tokens = torch.stack([embed(part) for embed, part in zip(self.embed, x.split(self.sizes, 1))], 1)
        return self.out(self.encoder(tokens).flatten(1))


# Each takes the sizes of the latent and of the attributes.
ARCHITECTURES: dict[str, Callable[[int, int], nn.Module]] = {
    "mlp": lambda d, a: perceptron(d + a, d, 4),
    "mlp-2": lambda d, a: perceptron(d + a, d, 2),
    "linear-2": lambda d, a: perceptron(d + a, d, 2, relu=False),
    "linear-1": lambda d, a: perceptron(d + a, d, 1),
    "kan": lambda d, a: nn.Sequential(KanLayer(d + a, 64), KanLayer(64, d)),
    "transformer": TransformerEditor,
}
