"""The nearest point that obeys the constraints.

`entry` checks the arguments and `autograd` hides the rest from torch. `assembly` writes the constraints out
as a sparse `System`, `search` tries `solvers` on it until the `verdict` is good, and `sensitivity`
differentiates the result.
"""
