"""Checks data files against laws, and repairs them."""
