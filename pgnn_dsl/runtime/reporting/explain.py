"""Finds out why a term or its gradient is not finite, by halving the points and descending the expression."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from sympy import Expr, S
from torch import Tensor

from pgnn_dsl.plan.folds import Folds
from pgnn_dsl.plan.forms import Source, depends_on, source
from pgnn_dsl.plan.instances import meets_nan
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.modes import without_autocast
from pgnn_dsl.runtime.plain.lowering import Data
from pgnn_dsl.runtime.reporting.quoting import Quotes
from pgnn_dsl.runtime.schedule import Task
from pgnn_dsl.semantics.expressions import Branch, Condition, Read, Reduce, branch
from pgnn_dsl.semantics.subscripts import Index
from pgnn_dsl.syntax.limits import deep_recursion

Ranges = Mapping[Index, range]

_MOST_VALUES = 6


@dataclass(frozen=True)
class _Region:
    """Some samples of the batch and some points, evaluated in the dtype of training."""

    data: Data
    samples: range
    ranges: Ranges
    trained: list[Source]  # What gradients are taken by.

    def evaluate(self, expr: Expr) -> tuple[Tensor, dict[Source, Tensor]]:
        read = {key: self.data.arrays[key] for key in depends_on(expr) if not isinstance(key, Index)}
        samples = slice(self.samples.start, self.samples.stop)
        arrays = {key: values if len(values) == 1 else values[samples] for key, values in read.items()}
        leaves = {key: arrays[key].detach().requires_grad_() for key in self.trained if key in arrays}
        return self.data.on(arrays | leaves).frame(self.ranges).tensor(expr), leaves

    def is_troubled(self, expr: Expr) -> bool:
        values, leaves = self.evaluate(expr)
        total = values.sum()  # Not finite if any of them is not, and far quicker to test.
        if not total.isfinite():
            return True
        if not leaves or not total.requires_grad:
            return False
        slopes = torch.autograd.grad(total, list(leaves.values()), allow_unused=True)
        return not all(each is None or each.sum().isfinite() for each in slopes)

    def first_troubled(self, expr: Expr) -> "_Region":
        """One point; the last, if only all together are troubled."""
        region = self
        for index in (None, *self.ranges):
            while len(points := region.samples if index is None else region.ranges[index]) > 1:
                first, second = (region._along(index, half) for half in _halves(points))
                region = first if first.is_troubled(expr) else second
        return region

    def _along(self, index: Index | None, points: range) -> "_Region":
        return (
            replace(self, samples=points)
            if index is None
            else replace(self, ranges={**self.ranges, index: points})
        )


class Explainer:
    """`call` is exact, and the search runs in the dtype that the penalty would use."""

    def __init__(self, call: Call) -> None:
        self._call, self._dtype = call, call.schedule.dtype
        self._is_training = any(each.requires_grad for each in call.raw.values())
        exact = call.data()
        with torch.inference_mode(False):
            arrays = {key: self._as_in_training(values.detach()) for key, values in exact.arrays.items()}
        self._data = replace(exact.on(arrays), dtype=self._dtype, compare_as=None)
        self._lower, self._meets_nan = Folds(call.setting.program).lower, meets_nan()

    def _as_in_training(self, values: Tensor) -> Tensor:
        return values.to(
            self._dtype if values.is_floating_point() else values.dtype, copy=values.is_inference()
        )

    def trouble(self, task: Task) -> tuple[int, str] | None:
        """The first instance whose penalty or gradient is not finite, by its flat position, and why."""
        if not task.flat_shape.numel():
            return None
        plan, shape = task.plan, task.flat_shape
        whole = _Region(self._data, range(shape[0]), task.ranges, self._trained(task))
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            deep_recursion(),
            without_autocast(self._call.device),
        ):
            penalty = branch(plan.keep, plan.penalty, S.Zero)
            if not whole.is_troubled(penalty):
                return None
            untrained = replace(whole, trained=[])
            is_value = untrained.is_troubled(penalty)
            point = (untrained if is_value else whole).first_troubled(penalty)
            found = self._described(task, point, is_value)
        at = [point.samples[0], *(point.ranges[index][0] - each.start for index, each in task.ranges.items())]
        return int(np.ravel_multi_index(at, shape)), found

    def _trained(self, task: Task) -> list[Source]:
        """What requires gradients; if no input does, as in a validation step, all that could."""
        raw, arrays = self._call.raw, self._data.arrays
        read = dict.fromkeys(map(source, task.plan.constraint.accesses))
        real = [key for key in read if arrays[key].is_floating_point()]
        if not self._is_training:
            return real
        return [(name, by) for name, by in real if name not in raw or raw[name].requires_grad]

    def _described(self, task: Task, point: _Region, is_value: bool) -> str:
        quotes = Quotes(task.plan.constraint)
        path = list(self._descent(task.plan.written, point))
        named = [(part, region) for part, region in path if quotes.of(part)]
        part, region = (named or path or [(task.plan.written, point)])[-1]
        value = self._number(part, region)
        if path and is_value and isinstance(part, Read):
            return f"it reads {self._element(part, region)}"
        subject = f"`{quotes.of(part)}`" if named else "the residual"
        precision = str(self._dtype).removeprefix("torch.")
        if not path:
            spoiled = "the term" if is_value else "the gradient"
            problem = f"{spoiled} overflows {precision}: the residual is {value:.6g}"
        elif np.isfinite(value):
            problem = f"the gradient of {subject} is not finite"
        else:
            problem = f"{subject} is {value}" + f" in {precision}" * bool(np.isinf(value))
            problem += "" if is_value else ", which spoils the gradient"
        reads = list(islice(_own_reads(part), _MOST_VALUES + 1))
        shown = ", ".join(sorted({self._element(each, region) for each in reads[:_MOST_VALUES]}))
        return f"{problem}, with {shown}{', …' * (len(reads) > _MOST_VALUES)}" if shown else problem

    def _descent(self, expr: Expr, point: _Region) -> Iterator[tuple[Expr, _Region]]:
        """Ever smaller parts that are troubled at this point, down to one whose own parts are not."""
        if not point.is_troubled(self._tested(expr)):
            return
        if not isinstance(expr, Condition):
            yield expr, point
        inside = expr.args
        if isinstance(expr, Branch):
            inside = expr.args[0], expr.args[1 if self._number(expr.args[0], point) else 2]
        elif isinstance(expr, Reduce):
            inside = (branch(expr.args[1], expr.args[0], S.Zero),)
            loops = {loop.index: loop.range(self._data.sizes) for loop in expr.label[1]}
            point = replace(point, ranges={**point.ranges, **loops}).first_troubled(self._tested(inside[0]))
        for part in inside:
            if found := list(self._descent(part, point)):
                yield from found
                return

    def _tested(self, expr: Expr) -> Expr:
        """A number that is NaN also where a condition inside reads one."""
        return self._lower(
            branch(self._meets_nan(expr), S.NaN, S.Zero if isinstance(expr, Condition) else expr)
        )

    def _number(self, expr: Expr, point: _Region) -> float:
        return float(point.evaluate(self._lower(expr))[0].detach())

    def _element(self, read: Read, point: _Region) -> str:
        """Such as `T[3, 0] = -2`, counting as the tensor that was passed does."""
        access, layout = read.label, self._call.schedule.layout
        frame = self._data.frame(point.ranges)
        batch = np.unravel_index(point.samples[0], shape) if (shape := layout.batch_of([access.name])) else ()
        positions = (frame.positions(each).flatten() for each in access.subscripts)
        at = [*map(int, batch), *(int(each[point.samples[0] % len(each)]) for each in positions)]
        name = access.name + (f"[{', '.join(map(str, at))}]" if at else "")
        for variable in access.by:
            name = f"diff({name}, {variable})"
        return f"{name} = {self._number(read, point):.6g}"


def _halves(points: range) -> tuple[range, range]:
    return points[: len(points) // 2], points[len(points) // 2 :]


def _own_reads(expr: Expr) -> Iterator[Read]:
    """Those at this point: not inside a reduction or a condition."""
    seen, stack = set(), [expr]
    while stack:
        part = stack.pop()
        if part not in seen and not isinstance(part, Reduce | Condition):
            seen.add(part)
            stack += reversed(part.args)
            if isinstance(part, Read):
                yield part
