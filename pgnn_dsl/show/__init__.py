"""A program as mathematics, LaTeX or a standalone torch module."""
