"""The Python interface. Its public names are those that the package `clave` exports."""
