"""Fused kernels generated from a plan, and their cache."""
