"""Clave's dialects: `graph` for tensors, `kernel` for device code, `host` for launches."""
