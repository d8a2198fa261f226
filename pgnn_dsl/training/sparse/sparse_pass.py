"""Decides whether a call of the model is recorded, and puts real tensors in place of what it returns."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.runtime.modes import is_autocasting, sees_numbers
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.training.sparse.recording import Recording, StandIn, Unrecordable, is_ordinary, real_value
from pgnn_dsl.training.sparse.replay import Forecast, Replay, Replayed
from pgnn_dsl.training.sparse.tape import Step, Tape, flattened, replaced

# Below these, recording and replaying cost more than a tenth of a pass in which every point matters.
_FEWEST_POINTS, _FEWEST_ACTIVATIONS = 16_384, 3_000_000
_CHUNK_BYTES = 512 << 10  # Of the widest layer, for each thread.
_SHORTEST_CHUNK = 1024  # Matrix products of fewer rows are slow.


class SparsePass:
    """Calls a model. The result and its gradients are the plain ones, to rounding."""

    def __init__(self, program: Program) -> None:
        weighted = [each for each in program.constraints if each.weight]
        # An equality has a gradient at every point, and a derivative needs the whole graph.
        self._may_pay = not any(each.is_equality for each in weighted) and not program.has_derivatives
        self._forecast = Forecast()

    def __call__(self, model: Callable[..., Any], *args: Any) -> Any:
        if torch.compiler.is_compiling() or not (self._may_pay and _is_worth_recording(model, args)):
            return model(*args)
        random_state = torch.get_rng_state()
        try:
            return self._recorded(model, args)
        except Unrecordable:
            self._may_pay = False
        torch.set_rng_state(random_state)
        return model(*args)

    def _recorded(self, model: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        recording, lead = Recording(), tuple(args[0].shape[:-1])
        try:
            result = model(
                *(recording.points(each, lead) if _has_points(each, lead) else each for each in args)
            )
        finally:
            recording.is_open = False
        returned = {id(each): each for each in flattened(result) if isinstance(each, StandIn)}
        alive = [each for reference in recording.stand_ins if (each := reference()) is not None]
        if any(id(each) not in returned for each in alive):
            raise Unrecordable  # The model has kept one, or returned it in a container of its own.
        if recording.real is not None or not returned:
            return replaced(result, real_value)
        recording.require_unchanged()
        values = self._replayed(recording, list(dict.fromkeys(each.step for each in returned.values())), lead)
        return replaced(
            result, lambda each: values[each.step].view(each.shape) if isinstance(each, StandIn) else each
        )

    def _replayed(
        self, recording: Recording, outputs: list[Step], lead: tuple[int, ...]
    ) -> dict[Step, Tensor]:
        tape = Tape(recording.steps, outputs)
        widest = max(each.shape[1:].numel() * each.element_size() for each in recording.no_rows.values())
        chunk = max(_SHORTEST_CHUNK, _CHUNK_BYTES * torch.get_num_threads() // max(widest, 1))
        replay = Replay(tape, torch.Size(lead).numel(), chunk, self._forecast)
        return dict(zip(outputs, Replayed.apply(replay, *(leaf.tensor for leaf in tape.leaves)), strict=True))


def _has_points(value: Any, lead: tuple[int, ...]) -> bool:
    return (
        isinstance(value, Tensor)
        and is_ordinary(value)
        and value.shape[: len(lead)] == lead
        and value.is_floating_point()
    )


def _is_worth_recording(model: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    if not args or not isinstance(args[0], Tensor) or args[0].shape[:-1].numel() < _FEWEST_POINTS:
        return False
    modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
    units = sum(len(each) for module in modules for each in module.parameters(False) if each.ndim == 2)
    return (
        units * args[0].shape[:-1].numel() >= _FEWEST_ACTIVATIONS
        and _has_points(args[0], ())
        and torch.is_grad_enabled()
        and sees_numbers()
        and not is_autocasting()
        and all(map(_is_plain_module, modules))
    )


def _is_plain_module(module: torch.nn.Module) -> bool:
    """It does not compile or distribute, has no hook that watches its tensors, and learns no statistics."""
    home = type(module).__module__
    hooks = (
        module._forward_hooks,
        module._forward_pre_hooks,
        module._backward_hooks,
        module._backward_pre_hooks,
    )
    is_wrapper = home.startswith("torch.") and not home.startswith(("torch.nn.modules.", "torch.nn.utils."))
    keeps_statistics = module.training and getattr(module, "track_running_stats", False)
    return not (is_wrapper or keeps_statistics or any(hooks)) and module._compiled_call_impl is None
