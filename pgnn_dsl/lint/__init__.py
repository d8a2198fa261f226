"""Warnings about files that are valid but probably not meant."""
