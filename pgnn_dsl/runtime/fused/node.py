"""The fused back end: a kernel as one node of autograd's graph."""

from collections.abc import Callable, Mapping, Sequence
from operator import mul
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.kernels.design import Home
from pgnn_dsl.kernels.kernel import Kernel
from pgnn_dsl.kernels.machine import Machine, this_machine
from pgnn_dsl.kernels.samples import Given, Problem, Term, runs_across_samples, with_most_samples
from pgnn_dsl.plan.forms import Source
from pgnn_dsl.runtime.backward import needs_plain_backward, plain_backward
from pgnn_dsl.runtime.schedule import CPU, Schedule, Task
from pgnn_dsl.semantics.expressions import TRUE
from pgnn_dsl.semantics.program import Program

Replay = Callable[[Sequence[Tensor]], Sequence[Tensor]]


def machine() -> Machine:
    library = Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"
    return this_machine(str(library) if library.exists() else None)


class Fused:
    """Gives the tasks' terms or, if `is_total`, their weighted sum. `replay` does the same in plain torch.

    A kernel can find the gradients in the same pass as the terms, but only for a known gradient by each
    term's sum, its seed. Seeds depend on counts and on what the caller does with the result. So it bets that
    seeds which came twice will come again, and else takes a second pass. The bits are the same either way.
    """

    def __init__(
        self,
        program: Program,
        schedule: Schedule,
        tasks: list[Task],
        given: Mapping[Source, Given],
        is_total: bool,
        replay: Replay,
    ) -> None:
        sizes, batch = schedule.layout.sizes, tasks[0].flat_shape[0]
        problem = with_most_samples(Problem([Term.of(task.plan, sizes) for task in tasks], given, sizes))
        is_double = schedule.dtype == torch.float64
        self._kernel = Kernel(program, problem, runs_across_samples(problem, batch), is_double, machine())
        self._samples = batch * problem.samples_per_element
        self._dtype, self._result_dtype = schedule.dtype, schedule.result_dtype
        self._is_total, self.replay = is_total, replay

        design, positions = self._kernel.design, {key: k for k, key in enumerate(given)}
        self._arrays = [positions[each.source] for each in design.gradient_arrays]
        self._shared = [positions[each.source] for each in design.gradient_arrays if each.home is Home.SHARED]
        numbers = enumerate(design.summed_numbers, 2 * len(tasks))
        self._numbers = [(positions[each.source], place) for place, each in numbers]
        self.has_gradients = bool(self._arrays or self._numbers)
        self._weights = [task.plan.constraint.weight if is_total else 1.0 for task in tasks]
        self._counts = [_known_count(task) for task in tasks]
        self._known_factors = None if None in self._counts else self._factors([])
        self._last_seeds = self.bet = self._known_factors if is_total else None

    def __call__(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        """`tensors` are contiguous, and in the order of `given`."""
        if not self.has_gradients:
            return self.outputs(self.run(tensors, None)[0])[0]
        return _apply(self, *tensors)

    def run(
        self, tensors: Sequence[Tensor], seeds: list[float] | None
    ) -> tuple[list[float], list[Tensor | None]]:
        """The kernel's results and, for these seeds, each tensor's gradient."""
        kernel = self._kernel
        shares = kernel.shares(self._samples, torch.get_num_threads())
        addresses = [each.data_ptr() for each in tensors]
        if seeds is None:
            return kernel.run(addresses + [0] * len(self._arrays), None, self._samples, shares), []
        gradients: list[Any] = [None] * len(tensors)
        for k in self._arrays:
            like = tensors[k]
            is_shared = k in self._shared
            gradients[k] = (
                like.new_zeros(shares, *like.shape, dtype=torch.float64)
                if is_shared
                else torch.empty_like(like)
            )
            addresses.append(gradients[k].data_ptr())
        results = kernel.run(addresses, seeds, self._samples, shares)
        for k in self._shared:
            gradients[k] = gradients[k].sum(0).to(self._dtype)
        for k, place in self._numbers:
            gradient = _scalar(results[place], self._dtype)
            gradients[k] = gradient.view_as(tensors[k]) if tensors[k].ndim else gradient
        return results, gradients

    def outputs(self, results: list[float]) -> tuple[tuple[Tensor, ...], list[float]]:
        """And the factor that each term's sum has in them."""
        factors = self._known_factors or self._factors(results)
        terms = map(mul, factors, results)
        if self._is_total:
            return (_scalar(sum(terms), self._result_dtype),), factors
        return tuple([_scalar(term, self._result_dtype) for term in terms]), factors

    def seeds(self, upstream: list[float], factors: list[float]) -> list[float]:
        if self._is_total:
            seeds = factors if upstream[0] == 1 else [upstream[0] * factor for factor in factors]
        else:
            seeds = [each * factor for each, factor in zip(upstream, factors, strict=True)]
        self.bet, self._last_seeds = seeds if seeds == self._last_seeds else None, seeds
        return seeds

    def _factors(self, results: list[float]) -> list[float]:
        first = len(self._counts)
        counts = (count or max(results[k], 1) for k, count in enumerate(self._counts, first))
        return [weight / count for weight, count in zip(self._weights, counts, strict=True)]


def _known_count(task: Task) -> int | None:
    """What its sum is divided by, unless that depends on the inputs' values."""
    if task.plan.constraint.reduce == "sum":
        return 1
    return task.flat_shape.numel() if task.plan.keep == TRUE else None


def _scalar(number: float, dtype: torch.dtype) -> Tensor:
    if abs(number) < 1e38:
        return torch.scalar_tensor(number, dtype=dtype, device=CPU)
    return torch.tensor(number, dtype=dtype, device=CPU)  # Slower, but it overflows without raising.


class _Terms(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fused: Fused, *tensors: Tensor) -> tuple[Tensor, ...]:
        bet = fused.bet
        results, gradients = fused.run(tensors, bet)
        outputs, factors = fused.outputs(results)
        ctx.save_for_backward(*tensors)
        ctx.state = fused, factors, bet, gradients
        return outputs

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (fused, factors, bet, gradients), tensors = ctx.state, ctx.saved_tensors
        ctx.state = fused, factors, None, None  # They are autograd's now, to keep or to add to.
        if needs_plain_backward(upstream):
            return None, *plain_backward(fused.replay, tensors, upstream)
        seeds = fused.seeds([each.item() for each in upstream], factors)
        return None, *(gradients if seeds == bet else fused.run(tensors, seeds)[1])


# Function.apply first prepares for transforms, which kernels never run under: a tenth of a small call.
_apply = super(torch.autograd.Function, _Terms).apply
