"""Photographs and sentences, as the pretrained models expect them."""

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


def photographs() -> Inputs:
    from skimage import data, transform

    images = np.stack([transform.resize(getattr(data, name)(), (224, 224)) for name in PHOTOGRAPHS])
    return {"pixel_values": ((images - MEAN) / DEVIATION).transpose(0, 3, 1, 2).astype(np.float32)}


def tokenized() -> Inputs:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return dict(tokenizer(SENTENCES, padding=True, return_tensors="np", return_token_type_ids=True))
