"""Compiling and running a StableHLO module with JAX's CPU back end."""

import numpy as np


def run_stablehlo(text, arrays):
    import jax
    import jax.extend

    jax.config.update("jax_enable_x64", True)
    client = jax.extend.backend.get_backend("cpu")
    executable = client.compile_and_load(text, client.devices()[:1])
    return list(map(np.asarray, executable.execute([jax.device_put(x) for x in arrays])))
