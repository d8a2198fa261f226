"""What autograd's record says about how a tensor was computed."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from torch import Tensor
from torch.autograd.function import BackwardCFunction

_LONGEST_GAP = 256
_MOST_KINDS = 4096


class _History:
    """All that lies behind one node."""

    def __init__(self, root: Any) -> None:
        self.edges: set[tuple] = set()
        self.leaves: set[int] = set()
        nodes, seen = [root] if root else [], {root, None}
        kinds = []
        for node in nodes:
            following = node.next_functions
            if not following and hasattr(node, "variable"):
                self.leaves.add(id(node.variable))
                continue
            self.edges.update(following)
            kinds.append((type(node), getattr(node, "_saved_training", None)))  # Batch normalisation has it.
            for each, _ in following:
                if each not in seen:
                    seen.add(each)
                    nodes.append(each)
        self.kinds = tuple(kinds)


class Graph:
    def __init__(self, value: Tensor, history: _History) -> None:
        self._value, self._history = value, history
        self.fingerprint = hash((value.shape[1:], history.kinds))

    def reaches(self, tensor: Tensor) -> bool:
        if tensor is self._value:
            return tensor.requires_grad and not tensor.is_inference()
        if tensor.grad_fn is None:
            return id(tensor) in self._history.leaves
        return (tensor.grad_fn, tensor.output_nr) in self._history.edges

    @property
    def has_custom_function(self) -> bool:
        return any(issubclass(kind, BackwardCFunction) for kind, _ in self._history.kinds)


def graphs_of(values: Iterable[tuple[str, Tensor]]) -> dict[str, Graph]:
    """The columns of one output share their history, which is walked once."""
    histories: dict[Any, _History] = {}
    graphs = {}
    for name, value in values:
        root = value.grad_fn
        if root not in histories:
            histories[root] = _History(root)
        graphs[name] = Graph(value, histories[root])
    return graphs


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
        return calls in (1, 4, 16, 64) or not calls % _LONGEST_GAP

    def forget(self) -> None:
        self._calls.clear()
