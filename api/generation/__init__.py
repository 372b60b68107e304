"""Generating tokens with an exported language or speech model."""

from .generator import Generator

__all__ = ["Generator"]
