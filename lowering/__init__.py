"""From graph IR to kernels and launches."""
