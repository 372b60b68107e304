"""Where a compiled program's time goes."""
