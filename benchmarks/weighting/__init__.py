"""Automatic weighting beside a sweep of fixed weights and beside Cooper."""
