"""Laws on a network's derivatives. `d(u, x)` differentiates by a column of the points, once."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from benchmarks.library.case import mean, mse

POINTS = (256, 2048, 8192)


class Field(NamedTuple):
    name: str
    inputs: list[str]
    outputs: list[str]
    data: dict[str, float]  # The other inputs.
    start: float  # Some points lie here, where a condition holds.
    by_hand: Callable


FIELDS = {}


def field(inputs, outputs, start=0.0, **data):
    def register(by_hand):
        FIELDS[by_hand.__name__] = Field(
            by_hand.__name__, inputs.split(), outputs.split(), data, start, by_hand
        )
        return by_hand

    return register


@field("x t", "T")
def heat(d, x, t, T):
    return mse(d(T, t) - 1.16e-4 * d(d(T, x), x))


@field("x y", "p", source=1.0, c=340.0)
def helmholtz(d, x, y, p, source, c):
    return mse(d(d(p, x), x) + d(d(p, y), y) + (2 * math.pi * 100 / c) ** 2 * p + source)


@field("x y t", "u v p")
def incompressible_flow(d, x, y, t, u, v, p):
    def momentum(f, along):
        viscous = 1e-6 * (d(d(f, x), x) + d(d(f, y), y))
        return mse(d(f, t) + u * d(f, x) + v * d(f, y) + d(p, along) / 1000 - viscous)

    return mse(d(u, x) + d(v, y)) + momentum(u, x) + momentum(v, y)


@field("q p", "H", dq_dt=0.5, dp_dt=-0.5)
def hamiltonian(d, q, p, H, dq_dt, dp_dt):
    return mse(dq_dt - d(H, p)) + mse(dp_dt + d(H, q))


@field("x1", "ln_gamma1 ln_gamma2")
def gibbs_duhem(d, x1, ln_gamma1, ln_gamma2):
    pure = mse(ln_gamma1, x1 == 1) + mse(ln_gamma2, x1 == 0)
    return mse(x1 * d(ln_gamma1, x1) + (1 - x1) * d(ln_gamma2, x1)) + pure


@field("t", "S I R D")
def sird(d, t, S, I, R, D, beta, gamma, mu):  # noqa: E741
    infections = beta * S * I
    rates = [
        d(S, t) + infections,
        d(I, t) - infections + (gamma + mu) * I,
        d(R, t) - gamma * I,
        d(D, t) - mu * I,
    ]
    return 4e4 * mse(torch.stack(rates)) + 100 * mse(S + I + R + D - 1)


@field("t", "gut concentration", dose=100.0, ka=1.0, clearance=5.0, volume=40.0)
def drug_kinetics(d, t, gut, concentration, dose, ka, clearance, volume):
    elimination = volume * d(concentration, t) - ka * gut + clearance * concentration
    start = t == 0
    return (mse(d(gut, t) + ka * gut) + mse(elimination) + mse(gut - dose, start)) / 1e4 + mse(
        concentration, start
    )


@field("I1 I2", "W", start=3.0)
def strain_energy(d, I1, I2, W):
    W11, W12, W22 = d(d(W, I1), I1), d(d(W, I1), I2), d(d(W, I2), I2)
    convex = mean((torch.hypot((W11 - W22) / 2, W12) - (W11 + W22) / 2).relu())
    return convex + mean((-d(W, I1).minimum(d(W, I2))).relu()) + mse(W, (I1 == 3) & (I2 == 3))
