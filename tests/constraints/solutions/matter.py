"""Chemistry and materials."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from tests.constraints.solutions.case import Case, generator, nudged, points, replaced


def atom_balance(size):
    """Methane burns in two steps. Species: CH₄, O₂, CO, CO₂, H₂O; elements: C, H, O."""
    rng = generator()
    atoms = np.array([[1, 4, 0], [0, 0, 2], [1, 0, 1], [1, 0, 2], [0, 2, 1]], dtype=float)
    reactions = np.array([[-1, -1.5, 1, 0, 2], [0, -0.5, -1, 1, 0]])
    before = rng.uniform(2, 8, (size, 5))
    after = before + rng.uniform(0, 1, (size, 2)) @ reactions
    breaks = {
        "balance": {"after": nudged(after, (3, 1), 0.001)},
        "positive": {"after": replaced(after, (3, 1), -0.001)},
    }
    return Case({"before": before, "after": after, "atoms": atoms}, breaks)


def gibbs_duhem(size):
    """The van Laar model."""
    (x1,) = points(size, (0, 1))
    a, b = 1.68, 0.92
    share = a * x1 / (a * x1 + b * (1 - x1))
    first, second = a * (1 - share) ** 2, b * share**2
    breaks = {
        "consistent": {"ln_gamma1": 1.001 * first},
        "pure1": {"ln_gamma1": first + 0.001},
        "pure2": {"ln_gamma2": second + 0.001},
    }
    return Case({"x1": x1, "ln_gamma1": first, "ln_gamma2": second}, breaks)


def bond_lengths(size):
    """Methane as a tetrahedron, turned, moved and shaken."""
    rng = generator()
    corners = np.array([[0, 0, 0], [1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * 1.087 / np.sqrt(3)
    turned = corners @ Rotation.random(size, rng).as_matrix()
    position = turned + rng.normal(0, 5, (size, 1, 3)) + rng.uniform(-0.01, 0.01, (size, 5, 3))
    bonds = {"first": np.zeros(4, dtype=int), "second": np.arange(1, 5), "rest_length": np.full(4, 1.087)}
    breaks = {
        "bonded": {"position": nudged(position, (3, 1), 0.1 * turned[3, 1])},
        "apart": {"position": replaced(position, (3, 1), position[3, 2] + 0.35)},
    }
    return Case({"position": position, **bonds}, breaks)


def strain_energy(size):
    """A Mooney-Rivlin solid with convex, stiffening terms, stretched along two directions."""
    a, b = generator().uniform(0.7, 1.5, (2, size))
    a[0] = b[0] = 1
    squares = np.stack([a, b, 1 / (a * b)]) ** 2
    I1, I2 = (torch.tensor(each.sum(0), requires_grad=True) for each in (squares, 1 / squares))
    e1, e2 = I1 - 3, I2 - 3
    W = 80 * e1 + 20 * e2 + 3 * e1**2 + e2**2 + 5 * torch.expm1(0.3 * e1 + 0.1 * e2)
    breaks = {
        "convex": {"W": W + 4 * e1 * e2},  # Still convex along each invariant alone.
        "increasing": {"W": W - 21 * e2},
        "at_rest": {"W": W + 0.001},
    }
    return Case({"I1": I1, "I2": I2, "W": W}, breaks)


def battery_fade(size):
    """A film that grows as the square root of time, with some capacity back after each rest."""
    cycle = np.arange(size)
    film, rested = np.sqrt(cycle / size), cycle % 10 == 9
    recovered = film * (1 - 0.2 * rested)
    capacity, resistance = 2 - 0.4 * recovered, 45 + 20 * recovered
    breaks = {
        "fades": {"rested": np.zeros(size, dtype=bool)},
        "resists": {"resistance": replaced(resistance, 5, resistance[4] - 0.01)},
        "bounded": {"capacity": replaced(capacity, 9, 2.001)},
    }
    return Case({"capacity": capacity, "resistance": resistance, "rested": rested}, breaks)


BUILDERS = (atom_balance, gibbs_duhem, bond_lengths, strain_energy, battery_fade)
