"""The printer: the only code that spells OpenCL C and PTX."""

from .printer import binary_edits, build_options, print_kernel, print_opencl, print_preamble

__all__ = ["binary_edits", "build_options", "print_kernel", "print_opencl", "print_preamble"]
