"""Grids, roads, robots and markets."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import ndtr

from tests.constraints.solutions.case import Case, generator, meshed_ring, nudged, replaced


def incidence(ends, size):
    """A row for each item, with a 1 in the column of its bus."""
    return sparse.csr_array((np.ones(len(ends)), (np.arange(len(ends)), ends)), shape=(len(ends), size))


def ac_power_flow(size):
    """The injections that the complex admittance matrix gives for chosen voltages: S = V conj(Y V)."""
    rng = generator()
    src, dst = meshed_ring(size)
    r, x, charging = rng.uniform([0.01, 0.05, 0], [0.05, 0.2, 0.06], (len(src), 3)).T.copy()
    V, theta = rng.uniform(0.97, 1.03, size), rng.uniform(-0.1, 0.1, size)
    start, end = incidence(src, size), incidence(dst, size)
    series = (start - end).T @ sparse.diags_array(1 / (r + 1j * x)) @ (start - end)
    admittance = series + sparse.diags_array((start + end).T @ (0.5j * charging))
    voltage = V * np.exp(1j * theta)
    power = voltage * np.conj(admittance @ voltage)
    grid = {"src": src, "dst": dst, "r": r, "x": x, "charging": charging}
    breaks = {
        "active_balance": {"theta": nudged(theta, 3, 1e-4)},
        "reactive_balance": {"charging": nudged(charging, 3, 1e-3)},
    }
    return Case({"V": V, "theta": theta, "P": power.real.copy(), "Q": power.imag.copy(), **grid}, breaks)


def dc_optimal_power_flow(size):
    """The cheapest dispatch, by linear programming; some lines and generators are at their limits."""
    rng = generator()
    src, dst = meshed_ring(size)
    site = np.concatenate([np.arange(size), np.arange(0, size, 3)])
    x, rating = rng.uniform(0.05, 0.2, len(src)), np.full(len(src), 30.0)
    demand, least, most = rng.uniform(20, 60, size), np.full(len(site), 5.0), np.full(len(site), 90.0)
    lines = incidence(src, size) - incidence(dst, size)
    flows = sparse.diags_array(100 / x) @ lines
    limits = sparse.hstack([sparse.csr_array((len(src), len(site))), flows])
    solved = linprog(
        np.concatenate([rng.uniform(10, 50, len(site)), np.zeros(size)]),
        A_ub=sparse.vstack([limits, -limits]),
        b_ub=np.tile(rating, 2),
        A_eq=sparse.hstack([incidence(site, size).T, -lines.T @ flows]),
        b_eq=demand,
        bounds=[*zip(least, most, strict=True), (0, 0), *[(None, None)] * (size - 1)],
    )
    output, theta = np.split(solved.x, [len(site)])
    grid = {"src": src, "dst": dst, "site": site, "x": x, "rating": rating, "least": least, "most": most}
    breaks = {
        "balance": {"demand": nudged(demand, 3, 0.001)},
        "generation": {"output": replaced(output, 3, 90.001)},
        "congestion": {"rating": rating - 0.001},
        "reference": {"theta": theta + 0.001},
    }
    return Case({"output": output, "theta": theta, "demand": demand, **grid}, breaks)


def traffic_flow(size):
    """Godunov's scheme on a ring road, with a triangular relation between flow and density."""
    steps, hours, kilometres = 12, 2 / 3600, 0.1
    density, flow = np.zeros((2, steps, size))
    now = generator().uniform(0, 150, size)
    for step in range(steps):
        sent, received = np.minimum(100 * now, 2400), np.minimum(20 * (150 - now), 2400)
        density[step], flow[step] = now, np.minimum(np.roll(sent, 1), received)
        now = now + hours / kilometres * (flow[step] - np.roll(flow[step], -1))
    breaks = {
        "conserved": {"flow": nudged(flow, (3, 3), 1)},
        "occupancy": {"density": replaced(density, (3, 3), 150.1)},
        "throughput": {"flow": replaced(flow, (3, 3), 2401)},
    }
    return Case({"density": density, "flow": flow}, breaks)


def joint_limits(size):
    """Minimum-jerk moves, with limits at the closed forms of their peak speed and acceleration."""
    duration, start, travel = 2, np.array([-40.0, 10, 90]), np.array([100.0, 45, -150])
    phase = np.linspace(0, 1, size)[:, None] ** 1.2
    q = np.radians(start + travel * (10 * phase**3 - 15 * phase**4 + 6 * phase**5))
    limits = {
        "lowest": np.minimum(start, start + travel) - 1,
        "highest": np.maximum(start, start + travel) + 1,
        "top_speed": 15 / 8 * abs(travel) / duration,
        "top_acceleration": 10 / np.sqrt(3) * abs(travel) / duration**2,
    }
    breaks = {
        "travel": {"q": q + np.radians(1.1)},
        "speed": {"top_speed": 0.95 * limits["top_speed"]},
        "acceleration": {"top_acceleration": 0.9 * limits["top_acceleration"]},
    }
    return Case({"q": q, "time": duration * phase[:, 0], **limits}, breaks)


def no_arbitrage(size):
    """Black-Scholes surfaces at uneven strikes, each with its own volatility."""
    moneyness = np.geomspace(0.7, 1.4, 15)
    spread = generator().uniform(0.15, 0.5, (size, 1, 1)) * np.sqrt([[0.25], [0.5], [1], [2]])
    upper = spread / 2 - np.log(moneyness) / spread
    call = ndtr(upper) - moneyness * ndtr(upper - spread)
    breaks = {
        "bounds": {"call": replaced(call, (3, 0, 0), 0.299)},
        "spread": {"call": replaced(call, (3, 0, -1), call[3, 0, -2] + 0.001)},
        "butterfly": {"call": nudged(call, (3, 2, 7), 0.005)},
        "calendar": {"call": call[:, [1, 0, 2, 3]]},
    }
    return Case({"call": call, "moneyness": moneyness}, breaks)


BUILDERS = (ac_power_flow, dc_optimal_power_flow, traffic_flow, joint_limits, no_arbitrage)
