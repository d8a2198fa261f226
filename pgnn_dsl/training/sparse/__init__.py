"""Backpropagates through only those points of a model that the penalty has a gradient at."""
