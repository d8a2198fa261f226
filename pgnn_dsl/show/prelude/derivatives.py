"""An exported module's pointwise derivatives, by autograd."""

from itertools import product

import torch
from torch import Tensor

from pgnn_dsl.show.prelude.data import Array, Data
from pgnn_dsl.show.prelude.declared import DERIVATIVES, INPUTS


def diff(data: Data, name: str, *variables: str) -> Array:
    """An input's derivative by others. It has the input's axes, then each variable's other ones."""
    with torch.inference_mode(False), torch.enable_grad():
        return Array(derivative(data, name, *variables).to(data.device, data.dtype))


def derivative(data: Data, name: str, *variables: str) -> Tensor:
    if not variables:
        values = data.flat(name)
        return values.to(torch.promote_types(values.dtype, torch.float32))
    if (name, *variables) not in data.derivatives:
        if not any(key[0] == name and variables[-1] in key[1:] for key in data.derivatives):
            require_pointwise(data, name, variables[-1])
        values = derivative(data, name, *variables[:-1])
        data.derivatives[name, *variables] = slope(data, name, values, variables[-1])
    return data.derivatives[name, *variables]


def shared_dims(data: Data, name: str, variable: str) -> dict[int, int]:
    """Each dimension of the variable that runs with one of the input, and that one."""
    own = INPUTS[name]
    batch = {0: 0} if len(data.flat(name)) == len(data.flat(variable)) else {}
    return batch | {dim: 1 + own.index(axis) for dim, axis in enumerate(INPUTS[variable], 1) if axis in own}


def slope(data: Data, name: str, values: Tensor, variable: str) -> Tensor:
    points, shape = data.given[variable], data.flat(variable).shape
    shared = shared_dims(data, name, variable)
    added = [dim for dim in range(1, len(shape)) if dim not in shared]
    result_shape = (*values.shape, *(shape[dim] for dim in added))
    if 0 not in shared and shape[0] > 1:
        return values.new_zeros(result_shape)
    if all(length == 1 for dim, length in enumerate(values.shape) if dim not in shared.values()):
        gradient = pull(values, points, torch.ones_like(values)).reshape(shape)
        order = sorted(range(len(shape)), key=lambda dim: shared.get(dim, values.ndim))
        return gradient.permute(order).reshape(result_shape)
    # One point affects several values. A gradient is linear in its seed, so its own gradient parts them.
    seed = torch.ones_like(values, requires_grad=True)
    gradient = pull(values, points, seed).reshape(shape).movedim(added, list(range(len(added))))
    places = product(*(range(shape[dim]) for dim in added))
    columns = [pull(gradient[place], seed, torch.ones_like(gradient[place])) for place in places]
    return torch.stack(columns, -1).reshape(result_shape)


def pull(values: Tensor, points: Tensor, seed: Tensor) -> Tensor:
    if not values.requires_grad or not points.requires_grad:
        return torch.zeros_like(points)
    return torch.autograd.grad(values, points, seed, create_graph=True, materialize_grads=True)[0]


def is_computed_from(values: Tensor, points: Tensor) -> bool:
    if not values.requires_grad or not points.requires_grad:
        return False
    return torch.autograd.grad(values.sum(), points, retain_graph=True, allow_unused=True)[0] is not None


def require_pointwise(data: Data, name: str, variable: str) -> None:
    """Refuses a derivative that autograd would get wrong without a word."""
    values, points = derivative(data, name), data.given[variable]
    shared = shared_dims(data, name, variable)
    if is_computed_from(values, points):
        if mixes_points(values, points, data.flat(variable).shape, shared):
            raise ValueError(f"`{name}` at one point depends on `{variable}` at others, as under batch norm")
        return
    # Its derivative is truly 0 if it is the same everywhere, or another argument of the same model.
    outputs = [data.given[each] for each in DERIVATIVES if is_computed_from(data.given[each], points)]
    is_level = all((values.diff(dim=dim) == 0).all() for dim in shared.values())
    if not any(is_level or is_computed_from(output, data.given[name]) for output in outputs):
        raise ValueError(
            f"`{name}` was not computed from `{variable}`: pass the very tensor that the model was given, "
            "with requires_grad set beforehand"
        )


def mixes_points(values: Tensor, points: Tensor, shape: torch.Size, shared: dict[int, int]) -> bool:
    """Whether a gradient from half of the points reaches the other half."""
    if 0 not in shared and shape[0] > 1:
        return True
    generator = torch.Generator().manual_seed(0)
    lengths = torch.Size(size if dim in shared.values() else 1 for dim, size in enumerate(values.shape))
    count = lengths.numel()
    half = (torch.randperm(count, generator=generator) < count // 2).to(values.device)
    weights = 0.5 + torch.rand(values.shape, generator=generator).to(values)  # Ones would hide in a softmax.
    order = sorted(range(len(shape)), key=lambda dim: shared.get(dim, values.ndim))
    for chosen in (half, ~half) if count > 1 else ():
        (gradient,) = torch.autograd.grad(values, points, weights * chosen.view(lengths), retain_graph=True)
        sizes = gradient.reshape(shape).permute(order).reshape(count, -1).abs().nan_to_num(0, 0, 0)
        if sizes[~chosen].max() > min(100 * torch.finfo(sizes.dtype).eps, 1e-4) * sizes.max():
            return True
    return False
