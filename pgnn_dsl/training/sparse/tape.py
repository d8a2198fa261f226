"""A record of operations that treat each point alone, which can be run again on any of the points."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor


@dataclass(eq=False)
class Step:
    """A tensor with one row for each point. Among the arguments, Steps and Leaves stand for tensors."""

    function: Callable[..., Tensor] | None  # None for the model's own argument, which is `args[0]`.
    args: tuple
    kwargs: dict[str, Any] = field(default_factory=dict)

    def run(self, lookup: Callable[[Any], Any]) -> Tensor:
        if self.function is None:
            return lookup(self.args[0])
        return self.function(*replaced(self.args, lookup), **replaced(self.kwargs, lookup))


@dataclass(eq=False)
class Leaf:
    """A tensor from outside: the points' own values, or a weight that they share."""

    tensor: Tensor
    is_per_point: bool
    version: int


class Tape:
    def __init__(self, steps: Sequence[Step], outputs: Sequence[Step]) -> None:
        self.outputs = outputs
        needed: dict[Any, None] = dict.fromkeys(outputs)
        self._steps: list[tuple[Step, list[Step]]] = []  # Each with those that nothing after it reads.
        for step in reversed(steps):
            if step in needed:
                last_read = [each for each in dict.fromkeys(_references(step)) if each not in needed]
                needed.update(dict.fromkeys(last_read))
                self._steps.insert(0, (step, [each for each in last_read if isinstance(each, Step)]))
        self.leaves = [each for each in needed if isinstance(each, Leaf)]

    def run(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """`tensors` stand for the leaves."""
        values: dict[Any, Tensor] = dict(zip(self.leaves, tensors, strict=True))

        def lookup(each: Any) -> Any:
            return values[each] if isinstance(each, Step | Leaf) else each

        for step, finished in self._steps:
            values[step] = step.run(lookup)
            for each in finished:  # Memory that is reused is still in the cache.
                del values[each]
        return [values[each] for each in self.outputs]


def replaced(nested: Any, change: Callable[[Any], Any]) -> Any:
    """Through plain lists, tuples and dicts. A model's other containers are left as they are."""
    if type(nested) in (list, tuple):
        return type(nested)([replaced(each, change) for each in nested])
    if type(nested) is dict:
        return {key: replaced(each, change) for key, each in nested.items()}
    return change(nested)


def flattened(nested: Any) -> list[Any]:
    found: list[Any] = []
    replaced(nested, found.append)
    return found


def _references(step: Step) -> Iterator[Step | Leaf]:
    return (each for each in flattened((step.args, step.kwargs)) if isinstance(each, Step | Leaf))
