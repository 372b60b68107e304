"""Photographs and sentences, as the pretrained models expect them."""

from collections.abc import Sequence

import numpy as np
from model_kinds import Inputs

PHOTOGRAPHS = "astronaut", "chelsea", "coffee", "rocket"
"""They come with scikit-image, which credits each."""
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SENTENCES = [
    "The ferry leaves at dawn, unless the fog is too thick.",
    "Simmer the lentils for twenty minutes, then add lemon and salt.",
    "Why does my laptop's fan spin up whenever I open a spreadsheet?",
    "Interest rates rose by half a point in March 1994.",
]
CALIBRATION_SENTENCES = [
    "A heron stood in the shallows and waited.",
    "Please return the signed form by Friday, or call us to ask for more time.",
    "Compilers turn programs into other programs.",
    "Who left the garden gate open again?",
]


CALIBRATION_PHOTOGRAPHS = "astronaut", "coffee", "china.jpg", "immunohistochemistry"
UNSEEN_PHOTOGRAPHS = "chelsea", "rocket", "flower.jpg", "stereo_motorcycle"
"""The two JPEG files come with scikit-learn, which credits them."""


def photographs() -> Inputs:
    return _normalized([_photograph(name) for name in PHOTOGRAPHS])


def crops(names: Sequence[str], each: int) -> list[Inputs]:
    """Seeded squares, of half a photograph's height or more."""
    random, squares = np.random.default_rng(0), []
    for image in map(_photograph, names):
        for side in random.integers(min(image.shape[:2]) // 2, min(image.shape[:2]), each):
            top, left = (random.integers(size - side) for size in image.shape[:2])
            squares.append(image[top : top + side, left : left + side])
    return [_normalized([square]) for square in squares]


def _photograph(name: str) -> np.ndarray:
    from skimage import data
    from sklearn.datasets import load_sample_image

    found = load_sample_image(name) if name.endswith(".jpg") else getattr(data, name)()
    return found[0] if isinstance(found, tuple) else found


def _normalized(pictures: list[np.ndarray]) -> Inputs:
    from skimage import transform

    images = np.stack([transform.resize(picture, (224, 224)) for picture in pictures])
    return {"pixel_values": ((images - MEAN) / DEVIATION).transpose(0, 3, 1, 2).astype(np.float32)}


def tokenized(sentences: list[str] = SENTENCES, length: int = 20) -> Inputs:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return dict(
        tokenizer(
            sentences,
            padding="max_length",
            max_length=length,
            return_tensors="np",
            return_token_type_ids=True,
        )
    )
