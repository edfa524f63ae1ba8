"""Word2vec puts the words of a small target close together, and the first stage may read that spot as an opinion."""

import numpy as np

from hdsa.data.text.texts import Texts

OWN_WORD_RATIO = 10  # a word is the target's own if it is this many times commoner there


def centred(vectors: np.ndarray, source: Texts, target: Texts, strength: float) -> np.ndarray:
    """The target's own words lose their mean vector: the more so, the less they differ from each other."""
    in_source, in_target = (
        np.bincount(texts.tokens, minlength=len(vectors)) / len(texts.tokens) for texts in (source, target)
    )
    if not (own := in_target > OWN_WORD_RATIO * in_source).any():
        return vectors
    mean = np.average(vectors[own], 0, in_target[own])
    alike = mean @ mean / (np.average((vectors[own] ** 2).sum(1), 0, in_target[own]) + 1e-12)
    return (vectors - min(strength * alike, 1) * np.outer(own, mean)).astype(np.float32)
