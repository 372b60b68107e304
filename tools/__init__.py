"""The commands `clave` and `clave-opt`."""
