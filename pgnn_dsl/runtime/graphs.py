"""What autograd's record says about how a tensor was computed."""

from collections import Counter

from torch import Tensor
from torch.autograd.graph import get_gradient_edge

_LONGEST_GAP = 128
_MOST_KINDS = 4096


class Graph:
    def __init__(self, value: Tensor) -> None:
        root = _edge(value)
        self._edges = {root} if root else set()
        kinds, stack, seen = [], [root[0]] if root else [], set()
        while stack:
            node = stack.pop()
            if node is not None and node not in seen:
                seen.add(node)
                kind = type(node).__name__
                kinds.append((kind, _is_training(node)) if "BatchNorm" in kind else kind)
                self._edges.update(following := node.next_functions)
                stack += [each for each, _ in following]
        self.fingerprint = hash((value.shape[1:], *kinds))

    def reaches(self, tensor: Tensor) -> bool:
        return _edge(tensor) in self._edges


class Probes:
    """Says when to test again that points do not interact, which costs two backward passes.

    That is for each new kind of graph, then ever more rarely: weights that start at zero hide it at first.
    """

    def __init__(self) -> None:
        self._calls: Counter[tuple] = Counter()

    def is_due(self, name: str, variable: str, graph: Graph, points: Tensor) -> bool:
        if len(self._calls) > _MOST_KINDS:
            self.forget()
        key = name, variable, graph.fingerprint, points.numel().bit_length()
        self._calls[key] += 1
        calls = self._calls[key]
        return calls.bit_count() == 1 or not calls % _LONGEST_GAP

    def forget(self) -> None:
        self._calls.clear()


def _edge(tensor: Tensor) -> tuple | None:
    if tensor.grad_fn is not None:
        return tensor.grad_fn, tensor.output_nr
    return (get_gradient_edge(tensor).node, 0) if tensor.requires_grad and not tensor.is_inference() else None


def _is_training(batch_norm: object) -> bool:
    return getattr(batch_norm, "_saved_training", True)
