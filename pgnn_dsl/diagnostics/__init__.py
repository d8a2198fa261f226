"""Errors as data, and their rendering."""
