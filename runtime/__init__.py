"""Runs compiled programs. Nothing here imports xdsl or onnx."""
