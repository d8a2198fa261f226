"""The back end of generated kernels, and when it is chosen."""
