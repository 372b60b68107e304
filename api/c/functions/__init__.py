"""The functions of `clave.h`, under their names without the prefix."""
