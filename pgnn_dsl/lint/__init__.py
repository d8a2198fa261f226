"""Warnings about a file that is valid but would waste a training run. Each rests on a proof or an example."""
