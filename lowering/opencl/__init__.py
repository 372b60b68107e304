"""The printer: the only code that spells OpenCL C."""

from .printer import build_options, print_opencl

__all__ = ["build_options", "print_opencl"]
