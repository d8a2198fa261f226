"""Attaching constraints to a model."""
