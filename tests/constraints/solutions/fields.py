"""Differential equations of physics and biology."""

import numpy as np
import torch
from scipy.integrate import solve_ivp

from tests.constraints.solutions.case import Case, generator, points


def incompressible_flow(size):
    """The Taylor-Green vortex, in a syrup so that viscosity matters."""
    x, y, t = points(size, (0, 6), (0, 6), (0, 2))
    nu, density = 0.05, 1400
    decay = torch.exp(-2 * nu * t)
    u, v = x.cos() * y.sin() * decay, -x.sin() * y.cos() * decay
    p = -density / 4 * ((2 * x).cos() + (2 * y).cos()) * decay**2
    breaks = {"continuity": {"u": 1.001 * u}, "momentum_x": {"p": p + x}, "momentum_y": {"p": p + y}}
    return Case({"x": x, "y": y, "t": t, "u": u, "v": v, "p": p}, breaks, {"nu": nu, "density": density})


def burgers(size):
    """The Cole-Hopf transform of a decaying cosine, carried along at 0.5 m/s."""
    t, x, k = 0.001 * np.arange(size)[:, None], np.arange(256) / 256, 2 * np.pi

    def wave(nu):
        amplitude, phase = 0.5 * np.exp(-nu * k**2 * t), k * (x - 0.5 * t)
        return 0.5 + 2 * nu * k * amplitude * np.sin(phase) / (1 + amplitude * np.cos(phase))

    u = wave(0.1)
    return Case({"u": u}, {"burgers": {"u": wave(0.101)}, "momentum": {"u": u + 0.001 * t}})


def heat(size):
    """A spreading Gaussian."""
    x, t = points(size, (-0.1, 0.1), (1, 30))

    def spread(alpha):
        return 20 + 60 / t.sqrt() * torch.exp(-(x**2) / (4 * alpha * t))

    return Case({"x": x, "t": t, "T": spread(1.16e-4)}, {"heat": {"T": spread(1.17e-4)}})


def helmholtz(size):
    """A plane wave in air, plus the forced response to a source that varies along x."""
    x, y = points(size, (0, 10), (0, 10))
    k = 2 * np.pi * 100 / 343
    source = 0.3 * x.sin()
    p = torch.cos(k * (0.6 * x + 0.8 * y)) + source / (1 - k**2)
    return Case({"x": x, "y": y, "p": p, "source": source.detach(), "c": 343.0}, {"helmholtz": {"c": 344.0}})


def hamiltonian(size):
    """A mass on a spring, at moments along its closed-form path."""
    mass, stiffness, t = 2, 18, generator().uniform(0, 10, size)
    omega = np.sqrt(stiffness / mass)
    position, velocity = 0.1 * np.cos(omega * t), -0.1 * omega * np.sin(omega * t)
    q, p = (torch.tensor(each, requires_grad=True) for each in (position, mass * velocity))
    H = p**2 / (2 * mass) + stiffness * q**2 / 2
    inputs = {"q": q, "p": p, "H": H, "dq_dt": velocity, "dp_dt": -mass * omega**2 * position}
    return Case(inputs, {"velocity": {"H": H + 0.001 * p**2}, "force": {"H": H + 0.001 * q**2}})


def sird(size):
    """SciPy's solution at the file's starting rates, made differentiable by a Chebyshev series."""

    def slopes(_, shares):
        infections, sick = 0.3 * shares[0] * shares[1], shares[1]
        return [-infections, infections - 0.11 * sick, 0.1 * sick, 0.01 * sick]

    solved = solve_ivp(
        slopes, (0, 100), [0.99, 0.01, 0, 0], "DOP853", rtol=1e-13, atol=1e-14, dense_output=True
    )
    nodes = np.polynomial.chebyshev.chebpts1(90)
    series = np.polynomial.chebyshev.chebfit(nodes, solved.sol(50 + 50 * nodes).T, 89)
    (t,) = points(size, (0.5, 99.5))
    S, I, R, D = (torch.cos(torch.acos(t / 50 - 1)[:, None] * torch.arange(90)) @ torch.tensor(series)).T  # noqa: E741
    breaks = {
        "susceptible": {"S": S - 1e-6 * t},
        "infected": {"I": I + 1e-6 * t},
        "recovered": {"R": 1.001 * R},
        "dead": {"D": 1.001 * D},
        "population": {"R": R + 1e-6},
    }
    return Case({"t": t, "S": S, "I": I, "R": R, "D": D}, breaks)


def drug_kinetics(size):
    """The Bateman function, with other parameters for each patient."""
    (t,) = points(size, (0, 24))
    dose, ka, clearance, volume = torch.tensor(
        generator().uniform([200, 1, 2, 30], [400, 2, 4, 50], (size, 4))
    ).T
    ke = clearance / volume
    gut = dose * torch.exp(-ka * t)
    concentration = dose * ka / (volume * (ka - ke)) * (torch.exp(-ke * t) - torch.exp(-ka * t))
    patients = {"dose": dose, "ka": ka, "clearance": clearance, "volume": volume}
    breaks = {
        "absorption": {"ka": 1.001 * ka},
        "elimination": {"clearance": 1.001 * clearance},
        "dosed": {"gut": 1.001 * gut},
        "drug_free": {"concentration": concentration + 0.001},
    }
    return Case({"t": t, "gut": gut, "concentration": concentration, **patients}, breaks)


BUILDERS = (incompressible_flow, burgers, heat, helmholtz, hamiltonian, sird, drug_kinetics)
