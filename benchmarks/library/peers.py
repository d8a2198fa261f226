"""The same losses in DeepXDE and NeuroMANCER, where these are installed and can state them."""

import os
import warnings
from importlib.util import find_spec

import torch

from benchmarks.library.case import rho


def deepxde_slopes():
    """Makes, for some points, a function that differentiates by one of their columns; None without it."""
    if not find_spec("deepxde"):
        return None
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde

    def slopes(points):
        deepxde.grad.clear()
        return lambda values, column: deepxde.grad.jacobian(values, points, j=column)

    return slopes


def neuromancer_loss(name):
    """A function of the inputs; None without it. Its constraints have no masks, and no scatter."""
    if name not in _STATEMENTS or not find_spec("neuromancer"):
        return None
    from neuromancer.constraint import variable

    warnings.filterwarnings("ignore", "Using a target size")  # It compares with a plain 0 by broadcasting.

    constraints = _STATEMENTS[name](variable)
    return lambda inputs: sum(each(inputs)[each.output_keys[0]] for each in constraints)


def _lake_density(variable):
    density = rho(variable("T"))
    return [density[:, :-1] <= density[:, 1:]]


def _atom_balance(variable):
    after = variable("after")
    return [((after - variable("before")) @ variable("atoms") == 0) ^ 2, after >= 0]


def _aerosol_mass(variable):
    change = variable("mass_change")
    numbers = variable("number") + variable("number_change")
    return [(torch.sum(change, dim=-1) == 0) ^ 2, variable("mass") + change >= 0, 0.001 * (numbers >= 0)]


def _basin_water(variable):
    storage, evaporation, discharge = map(variable, ("storage", "evaporation", "discharge"))
    gain = variable("precipitation") - evaporation - discharge * (86.4 / variable("area")[:, None])
    balance = (storage[:, 1:] - storage[:, :-1] == gain[:, :-1]) ^ 2
    return [balance, evaporation <= variable("potential_evaporation"), discharge >= 0, storage >= 0]


_STATEMENTS = {
    each.__name__[1:]: each for each in (_lake_density, _atom_balance, _aerosol_mass, _basin_water)
}
