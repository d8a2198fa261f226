"""Laws on graphs and meshes."""

import torch

from benchmarks.library.case import between, case, edges, mean, mse, pairs, rand


def _grid(n, buses):
    src, dst = edges(buses * 3 // 2, buses)
    lines = {name: rand(len(src), low=0.1) for name in ("r", "x", "charging")}
    return {name: rand(n, buses) for name in ("V", "theta", "P", "Q")} | lines | {"src": src, "dst": dst}


def _untouched_by_gaps(valid, src, dst):
    """The nodes that have no gap on any of their edges."""
    gaps = (~(valid[:, src] & valid[:, dst])).float()
    return gaps.new_zeros(valid.shape).index_add(1, src, gaps).index_add(1, dst, gaps) == 0


@case("V theta", ((32, 30), (128, 118), (128, 2000)), _grid)
def ac_power_flow(V, theta, P, Q, r, x, charging, src, dst, valid):
    g, b = r / (r**2 + x**2), -x / (r**2 + x**2)
    near, far = V.index_select(1, src), V.index_select(1, dst)
    angle = theta.index_select(1, src) - theta.index_select(1, dst)
    product = near * far
    cos, sin = product * angle.cos(), product * angle.sin()
    near2, far2, shunt = near.square(), far.square(), b + charging / 2
    g_cos, b_sin, g_sin, b_cos = g * cos, b * sin, g * sin, b * cos
    active = P.index_add(1, src, g_cos + b_sin - g * near2).index_add(1, dst, g_cos - b_sin - g * far2)
    reactive = Q.index_add(1, src, shunt * near2 + g_sin - b_cos).index_add(
        1, dst, shunt * far2 - g_sin - b_cos
    )
    return mean(active.square() + reactive.square(), valid, lambda valid: _untouched_by_gaps(valid, src, dst))


def _market(n, buses):
    src, dst = edges(buses * 3 // 2, buses)
    plants = buses // 3
    limits = {
        "least": rand(plants, high=20),
        "most": rand(plants, low=80, high=99),
        "rating": rand(len(src), high=99),
    }
    network = {"x": rand(len(src), low=0.1), "src": src, "dst": dst, "site": torch.randint(buses, (plants,))}
    return (
        {"theta": rand(n, buses), "output": rand(n, plants, high=99), "demand": rand(n, buses, high=50)}
        | limits
        | network
    )


@case("theta output", ((32, 30), (128, 118), (128, 2000)), _market)
def dc_optimal_power_flow(output, least, most, demand, theta, x, rating, site, src, dst, valid):
    flow = (theta.index_select(1, src) - theta.index_select(1, dst)) * (100 / x)
    shortage = (
        demand.index_add(1, site, output, alpha=-1).index_add(1, src, flow).index_add(1, dst, flow, alpha=-1)
    )
    congestion = mean((flow.abs() - rating).relu(), valid, lambda valid: valid[:, src] & valid[:, dst])
    return (
        mse(shortage, valid, lambda valid: _untouched_by_gaps(valid, src, dst)) / 1e4
        + (mean(between(least, output, most)) + congestion) / 100
        + mse(theta[:, 0], valid, lambda valid: valid[:, 0])
    )


def _flood(t, cells):
    left, right = edges(2 * cells, cells)
    fields = {name: rand(t, cells, low=-0.1) for name in ("depth", "inflow", "rain")}
    return fields | {"flow": rand(t, 2 * cells), "area": rand(cells, high=99), "left": left, "right": right}


@case("depth flow", ((9, 200), (17, 2000), (17, 20000)), _flood)
def flood_volume(depth, flow, inflow, rain, area, left, right, valid):
    gain = area * (depth.diff(dim=0) / 60 - rain[:-1] / 3.6e6) - inflow[:-1]
    residual = gain.index_add(1, left, flow[:-1]).index_add(1, right, flow[:-1], alpha=-1)
    total = mse(gain.sum(-1), valid, lambda valid: pairs(valid.all(-1), 0))
    return mse(residual, valid, lambda valid: pairs(valid, 0)) + total + mean((-depth).relu(), valid)


def _molecules(n, atoms):
    first, second = edges(atoms, atoms)
    return {
        "position": rand(n, atoms, 3, high=4),
        "rest_length": rand(atoms, low=1, high=2),
        "first": first,
        "second": second,
    }


@case("position", ((16, 12), (64, 32), (128, 100)), _molecules)
def bond_lengths(position, rest_length, first, second, valid):
    def distances(one, other):
        return torch.linalg.vector_norm(
            position.index_select(1, one) - position.index_select(1, other), dim=-1
        )

    def whole(one, other):
        return lambda valid: valid.all(-1)[:, one] & valid.all(-1)[:, other]

    bonded = mean(((distances(first, second) - rest_length).abs() - 0.05).relu(), valid, whole(first, second))
    i, j = torch.triu_indices(position.shape[1], position.shape[1], 1)
    return bonded + mean((0.7 - distances(i, j)).relu(), valid, whole(i, j))
