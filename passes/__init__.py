"""Graph rewrites, and the helpers for writing more of them."""

from ..dialects.graph import constant_of, splat_of
from .driver import PatternPass, apply_patterns
from .matching import either_order, is_used_once, producer, replace, sole_producer, tensor

__all__ = [
    "PatternPass",
    "apply_patterns",
    "constant_of",
    "either_order",
    "is_used_once",
    "producer",
    "replace",
    "sole_producer",
    "splat_of",
    "tensor",
]
