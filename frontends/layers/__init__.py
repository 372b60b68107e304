"""Layers that several source formats have, spelled with graph ops."""
