"""Searching for the fastest schedule of each region, on the device."""

from .search import Tuner

__all__ = ["Tuner"]
