"""The printer: the only code that spells OpenCL C."""

from .printer import build_options, print_kernel, print_opencl, print_preamble

__all__ = ["build_options", "print_kernel", "print_opencl", "print_preamble"]
