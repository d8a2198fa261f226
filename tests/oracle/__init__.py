"""Random programs, and a naive evaluator that shares no code with the product.

`python -m tests.oracle --help` runs any number of them on one back end.
"""
