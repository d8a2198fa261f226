"""Derivatives by an input, through autograd."""
