"""Importers, which turn model files into graph IR."""
