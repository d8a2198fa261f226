"""Weights that set themselves."""
