"""The lake study of Karpatne, Watkins, Read and Kumar (arXiv 1710.11431). Start at `study.py`."""
