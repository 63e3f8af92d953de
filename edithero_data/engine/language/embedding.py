"""Turns captions into unit vectors whose dot product says how alike they are."""

import importlib.util
import logging
import zlib
from collections.abc import Sequence

import numpy as np

from edithero_data.core.errors import EditHeroError, check_choice, require
from edithero_data.core.words import words
from edithero_data.engine.vocabulary import kind_of, singular

log = logging.getLogger(__name__)

RETRIEVALS = ("auto", "minilm", "words")
MINILM = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2 as ONNX
TOKENS = 64
WIDTH = 384


def choose_retrieval(name: str) -> str:
    """Resolves "auto": MiniLM if the `engine` extra is installed, else words."""
    check_choice("retrieval", name, RETRIEVALS)
    if name == "auto":
        name = "minilm" if all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers"))) else "words"
        if name == "words":
            log.info("Retrieving parts by words. The 'engine' extra adds caption embeddings.")
    if name == "minilm":
        require("onnxruntime", "engine")  # now, not after reading every model
    return name


def embed(captions: Sequence[str], retrieval: str) -> np.ndarray:
    """(N, WIDTH) float32."""
    distinct = sorted(set(captions), key=lambda caption: (len(caption), caption))
    vectors = _by_minilm(distinct) if retrieval == "minilm" else _by_words(distinct)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    rows = {caption: row for row, caption in enumerate(distinct)}
    return vectors[[rows[caption] for caption in captions]].astype(np.float32)


def _by_words(captions: list[str]) -> np.ndarray:
    """Hashed counts of words, and of the kinds of thing that they name."""
    vectors = np.zeros((len(captions), WIDTH))
    for vector, caption in zip(vectors, captions):
        for word in map(singular, set(words(caption)) - {"a", "an", "and", "of", "some", "the"}):
            kind = kind_of(word).name
            for feature in (word, f"#{kind}")[: 1 + (kind != "unknown")]:
                vector[zlib.crc32(feature.encode()) % WIDTH] += 1
    return vectors


def _by_minilm(captions: list[str]) -> np.ndarray:
    """The mean of the token vectors, as sentence-transformers pools them."""
    runtime, tokenizers = require("onnxruntime", "engine"), require("tokenizers", "engine")
    from huggingface_hub import hf_hub_download

    try:
        weights, vocabulary = (hf_hub_download(MINILM, name) for name in ("onnx/model.onnx", "tokenizer.json"))
    except (OSError, ValueError, RuntimeError) as error:
        raise EditHeroError(
            f"Cannot download {MINILM}: {str(error)[:160]}\nRetry, or use --retrieval words."
        ) from error
    tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
    tokenizer.enable_truncation(TOKENS)
    tokenizer.no_padding()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # the same sums in the same order on any number of cores
    session = runtime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    vectors = np.zeros((len(captions), WIDTH))
    for start in range(0, len(captions), 64):
        batch = [tokenizer.encode(caption) for caption in captions[start : start + 64]]
        for encoding in batch:
            encoding.pad(max(map(len, batch)))
        ids, mask = np.array([e.ids for e in batch], np.int64), np.array([e.attention_mask for e in batch], np.int64)
        tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors[start : start + 64] = (tokens * mask[:, :, None]).sum(1)
    return vectors
