"""Quantisation to eight bits: pairs of ops that say so, and their folding into integer layers."""
