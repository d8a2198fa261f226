"""Laws on axes and grids."""

import math

import torch
import torch.nn.functional as F

from benchmarks.library.case import (
    between,
    case,
    mean,
    mse,
    pairs,
    rand,
    rho,
    rising,
    second_derivative,
    triples,
)


@case("T", ((64, 50), (1000, 50), (13000, 50)), lambda t, d: {"T": rand(t, d, high=30)})
def lake_density(T, valid):
    density = rho(T)
    return mean((density[:, :-1] - density[:, 1:]).relu(), valid, pairs)


def _lake_year(t, d):
    fluxes = {name: rand(t, high=300) for name in ("shortwave", "longwave", "latent", "sensible")}
    return {
        "T": rand(t, d, high=30),
        "depth": rising(d),
        "area": rand(d, low=1, high=2),
        "ice": rand(t) < 0.2,
    } | fluxes


@case("T", ((64, 50), (1000, 50), (13000, 50)), _lake_year)
def lake_energy(T, depth, area, shortwave, longwave, latent, sensible, ice, valid):
    widths = F.pad(depth.diff(), (1, 0)) + F.pad(depth.diff(), (0, 1))
    heat = (rho(T) * T) @ (4186 / 2 * widths * area / area[0])
    gain = (
        0.93 * shortwave
        + 0.97 * longwave
        - 0.97 * 5.670374419e-8 * (T[:, 0] + 273.15) ** 4
        - latent
        - sensible
    )
    excess = ((gain[1:] + gain[:-1]) / 2 - heat.diff() / 86400).abs() - 24
    return mean(excess.relu(), ~ice if valid is None else ~ice & valid.all(-1), pairs) / 24


def _aerosols(n):
    mass = {name: rand(n, 5, 7, low=-1) for name in ("mass_change", "mass")}
    return mass | {name: rand(n, 7, low=-1) for name in ("number_change", "number")}


@case("mass_change number_change", ((64,), (2000,), (30000,)), _aerosols)
def aerosol_mass(mass, mass_change, number, number_change, valid):
    conserved = mse(mass_change.sum(-1), valid, lambda valid: valid.all(-1))
    return (
        conserved + mean((-mass - mass_change).relu(), valid) + mean((-number - number_change).relu()) / 1000
    )


def _columns(n):
    tendencies = {
        name: rand(n, 30, low=-1e-8, high=1e-8) for name in ("dT", "dq_vapour", "dq_liquid", "dq_ice")
    }
    fluxes = {
        name: rand(n, high=100) for name in ("latent", "sensible", "radiation_top", "radiation_surface")
    }
    return (
        tendencies
        | fluxes
        | {"dp": rand(n, 30, high=5000), "rain": rand(n, high=1e-5), "snow": rand(n, high=1e-5)}
    )


@case("dT dq_vapour dq_liquid dq_ice rain snow", ((64,), (1000,), (16000,)), _columns)
def atmospheric_column(
    dp,
    dT,
    dq_vapour,
    dq_liquid,
    dq_ice,
    rain,
    snow,
    latent,
    sensible,
    radiation_top,
    radiation_surface,
    valid,
):
    water = ((dq_vapour + dq_liquid + dq_ice) * dp).sum(-1) / 9.80665 - latent / 2.501e6 + rain + snow
    heating = ((1004.64 * dT + 2.501e6 * dq_vapour - 3.337e5 * dq_ice) * dp).sum(-1) / 9.80665
    enthalpy = heating - (radiation_top - radiation_surface + sensible + latent + 3.337e5 * snow)
    return mse(water * 2.501e4) + mse(enthalpy / 100, valid, lambda valid: valid.all(-1))


@case(
    "after",
    ((64,), (2000,), (30000,)),
    lambda n: {"after": rand(n, 24, low=-0.2), "before": rand(n, 24), "atoms": rand(24, 4, high=4).floor()},
)
def atom_balance(before, after, atoms, valid):
    balance = mse((after - before) @ atoms, valid, lambda valid: valid.all(-1, keepdim=True).expand(-1, 4))
    return balance + mean((-after).relu(), valid)


@case(
    "fine",
    ((4, 8), (16, 16), (16, 64)),
    lambda n, side: {"fine": rand(n, 4 * side, 4 * side, low=-0.2), "coarse": rand(n, side, side)},
)
def downscaling(fine, coarse, valid):
    blocks = mse(
        F.avg_pool2d(fine, 4) - coarse,
        valid,
        lambda valid: valid.view(len(valid), -1, 4, coarse.shape[-1], 4).all(4).all(2),
    )
    return blocks + mean((-fine).relu(), valid)


def _cells(n, cycles):
    return {"capacity": rand(n, cycles), "resistance": rand(n, cycles), "rested": rand(n, cycles) < 0.05}


@case("capacity resistance", ((16, 100), (128, 500), (512, 1500)), _cells)
def battery_fade(capacity, resistance, rested, valid):
    busy = ~rested[:, 1:]
    fades = mean(capacity.diff().relu(), busy if valid is None else busy & pairs(valid))
    bounded = mean(
        between(0, capacity[:, 1:], capacity[:, :1]), valid, lambda valid: valid[:, 1:] & valid[:, :1]
    )
    return 100 * (fades + bounded) + mean((-resistance.diff()).relu(), busy)


@case("call", ((8,), (128,), (2048,)), lambda n: {"call": rand(n, 10, 30), "moneyness": rising(30) / 15})
def no_arbitrage(call, moneyness, valid):
    slope = call.diff() / moneyness.diff()
    butterfly = slope.diff() * (-2 / (moneyness[2:] - moneyness[:-2]))
    return (
        mean(between((1 - moneyness).relu(), call, 1), valid)
        + mean(between(-1, slope, 0), valid, pairs)
        + mean(butterfly.relu(), valid, triples)
        + mean((call[:, :-1] - call[:, 1:]).relu(), valid, lambda valid: pairs(valid, 1))
    )


@case("u", ((1, 12), (4, 64), (16, 200)), lambda n, t: {"u": rand(n, t, 256)})
def burgers(u, valid):
    inner = u[:, 1:-1]
    right, left = inner.roll(-1, -1), inner.roll(1, -1)
    residual = (
        (u[:, 2:] - u[:, :-2]) * 500
        + inner * (right - left) * 128
        - (right + left - 2 * inner) * (0.1 * 256**2)
    )
    means = u.mean(-1)
    momentum = mse(
        means[:, 1:] - means[:, :1], valid, lambda valid: valid[:, 1:].all(-1) & valid[:, :1].all(-1)
    )
    return momentum + mse(
        residual, valid, lambda valid: triples(valid, 1) & (valid.roll(1, -1) & valid.roll(-1, -1))[:, 1:-1]
    )


def _aquifer(n, side):
    return {
        "head": rand(n, side, side),
        "transmissivity": rand(n, side, side, low=1, high=9),
        "recharge": rand(n, side, side),
    }


@case("head", ((4, 32), (16, 64), (4, 421)), _aquifer)
def darcy(head, transmissivity, recharge, valid):
    def flux(dim, inner):
        k = transmissivity[inner]
        a, b = k.narrow(dim, 0, k.shape[dim] - 1), k.narrow(dim, 1, k.shape[dim] - 1)
        return (a * b / (a + b) * head[inner].diff(dim=dim)).diff(dim=dim)

    outflow = flux(1, (..., slice(1, -1))) + flux(2, (slice(None), slice(1, -1)))
    residual = recharge[:, 1:-1, 1:-1] + 0.2 * outflow
    return mse(residual, valid, lambda valid: triples(valid, 1)[..., 1:-1] & triples(valid)[:, 1:-1])


def _soil(n, t):
    return {
        "T": rand(n, t, 20, high=30),
        "time": rising(t),
        "depth": rising(20),
        "diffusivity": torch.tensor(0.5).double(),
    }


@case("T diffusivity", ((4, 24), (32, 96), (128, 256)), _soil)
def soil_heat(T, time, depth, diffusivity, valid):
    step = time.diff()[:, None]
    slope = T[..., 1:-1].diff(dim=1) / step
    rate = (step[1:] * slope[:, :-1] + step[:-1] * slope[:, 1:]) / (step[1:] + step[:-1])
    residual = rate - 36 * diffusivity * second_derivative(T[:, 1:-1], depth)
    return mse(residual, valid, lambda valid: triples(valid, 1)[..., 1:-1] & triples(valid)[:, 1:-1])


def _basins(n, t):
    names = ("storage", "evaporation", "discharge", "precipitation", "potential_evaporation")
    return {name: rand(n, t, low=-0.2) for name in names} | {"area": rand(n, low=50, high=500)}


@case("storage evaporation discharge", ((8, 120), (128, 365), (1024, 365)), _basins)
def basin_water(storage, precipitation, evaporation, potential_evaporation, discharge, area, valid):
    gain = precipitation - evaporation - discharge * (86.4 / area[:, None])
    signs = mean((evaporation - potential_evaporation).relu()) + mean((-discharge).relu())
    return mse(storage.diff() - gain[:, :-1], valid, pairs) + mean((-storage).relu(), valid) + signs


def _motions(n, t):
    limits = {"lowest": rand(7, low=-50, high=0), "highest": rand(7, high=50)}
    limits |= {name: rand(7, high=50) for name in ("top_speed", "top_acceleration")}
    return {"q": rand(n, t, 7, low=-1), "time": rising(t)} | limits


@case("q", ((8, 32), (64, 128), (512, 200)), _motions)
def joint_limits(q, time, lowest, highest, top_speed, top_acceleration, valid):
    degree = math.pi / 180
    speed = q.diff(dim=1) / time.diff()[:, None]
    acceleration = speed.diff(dim=1) * (2 / (time[2:] - time[:-2]))[:, None]
    return (
        mean(between(lowest * degree, q, highest * degree), valid)
        + mean((speed.abs() - top_speed * degree).relu(), valid, lambda valid: pairs(valid, 1))
        + mean(
            (acceleration.abs() - top_acceleration * degree).relu(), valid, lambda valid: triples(valid, 1)
        )
        / 10
    )


@case(
    "density flow",
    ((2, 30, 40), (16, 60, 64), (16, 200, 200)),
    lambda *shape: {"density": rand(*shape, low=-9, high=160), "flow": rand(*shape, low=-99, high=2500)},
)
def traffic_flow(density, flow, valid):
    residual = density[..., :-1].diff(dim=1) + flow[:, :-1].diff() / 180
    conserved = mse(residual, valid, lambda valid: pairs(valid[..., :-1], 1)) / 100
    return conserved + mean(between(0, density, 150), valid) / 10 + mean(between(0, flow, 2400)) / 200
