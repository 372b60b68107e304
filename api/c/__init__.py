"""The C API: `libclave` embeds Python, and forwards each function of `clave.h` to it."""
