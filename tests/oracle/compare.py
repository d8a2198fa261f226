"""Runs a case on a back end, and compares all that comes back with the naive evaluator's results."""

import math
import random
from collections import Counter

import numpy as np
import torch

import pgnn_dsl
from tests.oracle.cases import draw


class Declined(Exception):
    """The fused back end has said that it cannot run the program."""


def check(seed, backend):
    """Whatever it raises has the program as a note."""
    case, expected = draw(seed)
    try:
        _compare(case, expected, backend, random.Random(seed))
    except Exception as error:
        lengths = {name: axis.length for name, axis in case.axes.items()}
        masked = [name for name, given in case.inputs.items() if given.valid is not None]
        error.add_note(
            f"seed {seed}, {case.dtype.__name__}, batch {case.batch}, {lengths}, masked {masked}\n{case}"
        )
        raise


def prepare(case, backend, draws):
    """The laws, the tensors that take gradients, and the inputs to pass."""
    normalized = {name: given.scaling for name, given in case.inputs.items() if given.scaling}
    laws = pgnn_dsl.loads(
        str(case), backend=backend, normalized=normalized, functions={"outside": lambda y: y * y.cos()}
    )
    laws.to(getattr(torch, case.dtype.__name__))
    leaves, inputs = {"rate": laws.params["rate"]}, {}
    for name, given in case.inputs.items():
        if name == "rate":
            continue
        is_real = given.values.dtype.kind == "f"
        inputs[name] = _strided(given.values.astype(case.dtype) if is_real else given.values, draws)
        if is_real and draws.random() < 0.85:
            leaves[name] = inputs[name].requires_grad_()
        if given.valid is not None:
            inputs[name] = pgnn_dsl.masked(inputs[name], _strided(given.valid, draws))
    return laws, leaves, inputs


def _strided(values, draws):
    tensor = torch.tensor(values)
    if tensor.ndim and draws.random() < 0.15:
        return torch.stack([torch.zeros_like(tensor), tensor], -1)[..., 1]
    return tensor.mT.contiguous().mT if tensor.ndim > 1 and draws.random() < 0.15 else tensor


def _compare(case, expected, backend, draws):
    laws, leaves, inputs = prepare(case, backend, draws)
    try:
        total, terms = laws(inputs), laws.terms(inputs)
    except pgnn_dsl.Error as error:
        if backend != "fused":
            raise
        raise Declined(str(error)) from error
    residuals, report = laws.residuals(inputs), laws.report(inputs)
    for law in case.laws:
        result = expected.results[law.name]
        _compare_residuals(law.name, residuals[law.name], report[law.name], result)
        _compare_counts(law, report[law.name], result, np.finfo(case.dtype).eps)
        _require_close(
            f"the term of {law.name}", terms[law.name].item(), result.term.value, result.term.error
        )
    _require_close("the total", total.item(), expected.total.value, expected.total.error)
    gradients = [each.gradient or 0 for each in expected.elements.values()]
    if np.isfinite([expected.total.value, *gradients]).all():
        _compare_gradients("the total", total, leaves, expected)
        weights = {law.name: law.options.get("weight", 1) for law in case.laws}
        if all(weights.values()):
            _compare_gradients(
                "the terms", sum(weights[name] * terms[name] for name in terms), leaves, expected
            )


def _require_close(what, found, value, error):
    is_close = math.isnan(found) if math.isnan(value) else abs(found - value) <= 2 * error + 1e-30
    assert is_close, f"{what} is {found}, not {value} ± {2 * error:.1e}"


def _compare_residuals(name, residuals, outcome, result):
    on_axis = Counter(each.axis for each in result.indices)
    names = [each.axis if each.axis and on_axis[each.axis] == 1 else each.name for each in result.indices]
    instances = outcome.instances
    batch = residuals.shape[: residuals.ndim - len(names)]
    found = {}
    for position, residual in enumerate(residuals.flatten().tolist()):
        if instances.is_instance.flat[position]:
            place = instances.place(position)
            found[position * batch.numel() // residuals.numel(), *(place[each] for each in names)] = residual
        else:
            assert math.isnan(residual), f"{name} has the residual {residual} where it has no instance"
    extra, missing = sorted(set(found) - set(result.residuals)), sorted(set(result.residuals) - set(found))
    assert not extra + missing, (
        f"{name} by sample and {names} has the instances {extra[:5]} and lacks {missing[:5]}"
    )
    for at, residual in result.residuals.items():
        _require_close(
            f"the residual of {name} at {at} of sample and {names}", found[at], residual.value, residual.error
        )


def _compare_counts(law, outcome, result, epsilon):
    """The default tolerance is somewhere between 0 and many roundings."""
    low, high = law.options.get("tol", 0), law.options.get("tol", 1e4 * epsilon)
    violations = result.violations.values()
    least = sum(not each.value - 50 * each.error <= high for each in violations)
    most = sum(not each.value + each.error <= low for each in violations)
    assert outcome.count == len(violations), (
        f"{law.name} has {outcome.count} instances, not {len(violations)}"
    )
    assert least <= outcome.violated <= most, (
        f"{law.name} is violated {outcome.violated} times, not {least} to {most}"
    )


def _compare_gradients(what, total, leaves, expected):
    found = [None] * len(leaves)
    if total.requires_grad:
        found = torch.autograd.grad(total, list(leaves.values()), allow_unused=True)
    for (name, leaf), gradient in zip(leaves.items(), found, strict=True):
        for place, value in np.ndenumerate(np.zeros(leaf.shape) if gradient is None else gradient.numpy()):
            element = expected.elements.get((name, place))
            wanted = (element.gradient or 0, element.gradient_error) if element else (0, 0)
            _require_close(f"the gradient of {what} by {name}{list(place)}", value, *wanted)
