"""Single-precision arithmetic in torch that is quick, and that the caller's settings do not change."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from edithero_data.core.errors import require

_lock = threading.Lock()
_users = 0
_theirs: list[Any] = []


def linear_layer(count: int, weight: Any, bias: Any = None, relu: bool = False) -> Callable[[Any], Any]:
    """`rows @ weight.T + bias` on a CPU, for (count, I) rows and an (O, I) weight.

    torch sends matrix products to MKL, which leaves an AMD core's AVX-512 unused. It sends convolutions to oneDNN,
    which uses it, so this is a 1x1 convolution with the weight laid out once, as torch's own compiler does it.
    """
    torch = require("torch", "perceptual")
    if not torch.backends.mkldnn.is_available():
        finish = torch.relu_ if relu else lambda values: values
        return lambda rows: finish(torch.nn.functional.linear(rows, weight, bias))
    plain = [0, 0], [1, 1], [1, 1], 1  # padding, stride, dilation and groups
    kernel = weight.contiguous()[:, :, None, None]
    packed = torch.ops.mkldnn._reorder_convolution_weight(kernel, *plain, [1, weight.shape[1], 1, count])

    def apply(rows: Any) -> Any:
        image = rows.contiguous()[None, None].permute(0, 3, 1, 2)
        found = torch.ops.mkldnn._convolution_pointwise(image, packed, bias, *plain, "relu" if relu else "none", [], "")
        return found.permute(0, 2, 3, 1)[0, 0]

    return apply


def quick_products() -> Any:
    """A context in which a frozen transformer's linear layers and attention go through `linear_layer`."""
    torch = require("torch", "perceptual")
    functional = torch.nn.functional
    layers: dict[tuple[int, int], Callable[[Any], Any]] = {}

    def linear(input: Any, weight: Any, bias: Any = None) -> Any:
        rows = input.flatten(0, -2)
        if (key := (id(weight), len(rows))) not in layers:
            layers[key] = linear_layer(len(rows), weight, bias)
        return layers[key](rows).unflatten(0, input.shape[:-1])

    def attention(query: Any, key: Any, value: Any, *_: Any, scale: float | None = None, **__: Any) -> Any:
        heads = (tensor.flatten(0, 1) for tensor in (query * (scale or query.shape[-1] ** -0.5), key, value))
        mixed = [linear_layer(len(q), v.T)(linear_layer(len(q), k)(q).softmax(1)) for q, k, v in zip(*heads)]
        return torch.stack(mixed).unflatten(0, query.shape[:2])

    ours: dict[Any, Any] = {functional.linear: linear, functional.scaled_dot_product_attention: attention}

    class Products(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, _: Any, arguments: tuple = (), options: Any = None) -> Any:
            return ours.get(function, function)(*arguments, **options or {})

    return Products()


@contextmanager
def repeatable(device: str) -> Iterator[None]:
    """Turn off TF32, autocasting and all else that changes rounding, and put the caller's settings back afterwards.

    That includes torch's own threads: other turns use the other cores.
    """
    global _users, _theirs
    torch = require("torch", "perceptual")
    settings = _settings(torch)
    with _lock:  # the settings belong to the process, so the first to come saves them and the last to go restores them
        if not _users:
            _theirs = [torch.get_num_threads(), *(getattr(owner, name) for owner, name, _ in settings)]
        _users += 1
        torch.set_num_threads(1)  # this one is kept for each thread too
        for setting in settings:
            setattr(*setting)
    try:
        with torch.inference_mode(), torch.autocast(device, enabled=False):
            yield
    finally:
        with _lock:
            _users -= 1
            torch.set_num_threads(_theirs[0])
            if not _users:
                for (owner, name, _), value in zip(settings, _theirs[1:]):
                    setattr(owner, name, value)


def _settings(torch: Any) -> list[tuple[Any, str, Any]]:
    """Each setting's owner, name and wanted value."""
    cuda, cudnn, mkldnn = torch.backends.cuda, torch.backends.cudnn, torch.backends.mkldnn
    settings = [(cudnn, "benchmark", False), (cudnn, "deterministic", True)]
    # From torch 2.9, reading `allow_tf32` raises an error once the caller has used `fp32_precision`.
    if hasattr(cudnn, "conv"):
        return settings + [
            (op, "fp32_precision", "ieee") for op in (cuda.matmul, cudnn.conv, mkldnn.matmul, mkldnn.conv)
        ]
    return settings + [(cuda.matmul, "allow_tf32", False), (cudnn, "allow_tf32", False)]
