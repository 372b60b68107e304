"""The printer: the only code that spells OpenCL C and PTX."""

from .chains import ChainKernel, chain_kernels
from .preamble import print_preamble
from .printer import binary_edits, build_options, print_kernels, print_opencl, spelled_features
from .sizes import reads_sizes, size_table

__all__ = [
    "ChainKernel",
    "binary_edits",
    "build_options",
    "chain_kernels",
    "print_kernels",
    "print_opencl",
    "print_preamble",
    "reads_sizes",
    "size_table",
    "spelled_features",
]
