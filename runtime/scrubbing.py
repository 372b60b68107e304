"""Keeping the name of a user's folder out of binaries, which travel in saved programs."""

import os

from .drivers import pocl_cache_folder


def scrubbed(binary: bytes) -> bytes:
    """PoCL compiles a file in its cache, whose path LLVM records twice but never uses."""
    if not binary.startswith(b"poclbin"):
        return binary
    path = os.fsencode(pocl_cache_folder()) + b"/temp"
    blank = b"/temp".rjust(len(path), b"_")
    for character_bits in (7, 8) if path.isascii() else (8,):
        binary = _replaced(binary, path, blank, character_bits)
    return binary


def _replaced(bitcode: bytes, old: bytes, new: bytes, character_bits: int) -> bytes:
    """In bitcode, a string can start at any bit, and ASCII can take 7 bits a character."""
    old_bits, new_bits = (
        sum(character << n * character_bits for n, character in enumerate(text))
        for text in (old, new)
    )
    data, length = bytearray(bitcode), len(old) * character_bits
    for shift in range(8):
        size, mask = (shift + length + 7) // 8, (1 << length) - 1 << shift
        whole_bytes = (old_bits << shift).to_bytes(size, "little")[1:-1]
        found = 0
        while (found := data.find(whole_bytes, found + 1)) > 0:
            place = slice(found - 1, found - 1 + size)
            bits = int.from_bytes(data[place], "little")
            if bits & mask == old_bits << shift:
                data[place] = (bits & ~mask | new_bits << shift).to_bytes(size, "little")
    return bytes(data)
