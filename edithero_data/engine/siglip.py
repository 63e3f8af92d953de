"""SigLIP, a local image-text model: unit vectors for pictures and phrases, whose dot products say how well they agree.

Vectors are kept in the user's cache, so torch is imported only when one is missing.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import xxhash

from edithero_data.core.cache import Arrays, Cache
from edithero_data.core.errors import require
from edithero_data.core.hub import hub_errors
from edithero_data.core.parallel import track

MODEL = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
SIZE = 224  # pixels
SHARPNESS = 117.3  # the model's learned factor from dot products to logits
TOKENS = 64  # it was trained on phrases padded to this length
BATCH = 32


def picture_vector(picture: np.ndarray) -> np.ndarray:
    """(768,) for a (SIZE, SIZE, 3) uint8 picture."""

    def compute() -> Arrays:
        pixels = picture.transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1
        return {"vectors": _run("SiglipVisionModel", pixels)}

    return Cache(code=REVISION).arrays(xxhash.xxh3_128_hexdigest(picture.tobytes()), compute)["vectors"][0]


def phrase_vectors(phrases: Sequence[str]) -> np.ndarray:
    """(N, 768). Each phrase is stored by itself, so a stopped run or a longer list computes only what is new."""
    store = Cache(code=REVISION)
    vectors = {phrase: np.frombuffer(data, np.float32) for phrase in phrases if (data := store.get(phrase))}
    missing = [phrase for phrase in phrases if phrase not in vectors]
    label = "Reading phrases" if len(missing) > BATCH else None
    for start in track(range(0, len(missing), BATCH), label):
        batch = missing[start : start + BATCH]
        ids = np.array([encoding.ids for encoding in _tokenizer().encode_batch(batch)])
        for phrase, vector in zip(batch, _run("SiglipTextModel", ids)):
            vectors[phrase] = vector
            store.put(phrase, vector.tobytes())
    return np.array([vectors[phrase] for phrase in phrases])


def _run(tower: str, inputs: np.ndarray) -> np.ndarray:
    torch, model = require("torch", "engine"), _load(tower)
    tensor = torch.from_numpy(inputs).to(model.device)
    with torch.inference_mode():
        vectors = model(tensor.to(model.dtype) if tensor.is_floating_point() else tensor).pooler_output
    return np.asarray(torch.nn.functional.normalize(vectors.float()).cpu())


@cache
def _load(tower: str) -> Any:
    torch, transformers = require("torch", "engine"), require("transformers", "engine")
    transformers.logging.set_verbosity_error()  # it would list the other tower's weights as unused
    transformers.logging.disable_progress_bar()
    _download("model.safetensors")
    model = getattr(transformers, tower).from_pretrained(MODEL, revision=REVISION).eval()
    # Several times faster where the processor has it, and far slower where it has not.
    return model.to(torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else model


@cache
def _tokenizer() -> Any:
    tokenizer = require("tokenizers", "engine").Tokenizer.from_file(_download("tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS, pad_id=tokenizer.token_to_id("</s>"))
    return tokenizer


def _download(file: str) -> str:
    from huggingface_hub import hf_hub_download

    with hub_errors(f"download {MODEL}", "Or use --naming words."):
        return str(hf_hub_download(MODEL, file, revision=REVISION))
