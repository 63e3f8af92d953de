"""Writes edithero_data/engine/noun_vectors.npz: python tools/make_noun_vectors.py

Run it when the common nouns change. SigLIP takes about five CPU minutes to read them, so builds do not.
"""

import numpy as np

from edithero_data.engine import siglip
from edithero_data.engine.recognition import NOUN_VECTORS, prompt
from edithero_data.engine.vocabulary import COMMON_NOUNS

if __name__ == "__main__":
    vectors = siglip.phrase_vectors([prompt(noun) for noun in COMMON_NOUNS])
    np.savez_compressed(NOUN_VECTORS, nouns=COMMON_NOUNS, vectors=vectors.astype(np.float16))
