"""Lakes, rivers, the ground and the air."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from tests.constraints.solutions.case import Case, generator, meshed_ring, nudged, replaced

DAY = 86400


def density(T):
    return 1000 * (1 - (T + 288.9414) * (T - 3.9863) ** 2 / (508929.2 * (T + 68.12963)))


def lake_density(size):
    """Profiles that relax towards 4 °C with depth: from above in summer, from below in winter."""
    surface = 12 - 11.5 * np.cos(np.linspace(0, 2 * np.pi, size))
    T = 4 + np.outer(surface - 4, np.exp(-np.arange(20) / 6))
    return Case({"T": T}, {"stable": {"T": nudged(T, (size // 2, 15), 1)}})


def lake_energy(size):
    """A mixed, conical lake stepped forward by its surface fluxes, with its first days under ice."""
    depth = 10 * np.linspace(0, 1, 12) ** 1.5
    area = 4e6 * (1 - depth / 10)
    mean_depth = 5
    season = np.sin(2 * np.pi * np.arange(size) / 365)
    shortwave, longwave = 230 + 60 * season, 320 + 20 * season
    ice = np.arange(size) < 4
    surface, latent, sensible = np.zeros((3, size))
    surface[0] = 2
    for day in range(size):
        latent[day], sensible[day] = 4 * surface[day], 8 * (surface[day] - 12)
        emitted = 0.97 * 5.67e-8 * (surface[day] + 273.15) ** 4
        gain = 0.93 * shortwave[day] + 0.97 * longwave[day] - emitted - latent[day] - sensible[day]
        surface[day + 1 : day + 2] = surface[day] + (not ice[day]) * gain * DAY / (4.186e6 * mean_depth)
    T = np.outer(surface, np.ones_like(depth))
    fluxes = {"shortwave": shortwave, "longwave": longwave, "latent": latent, "sensible": sensible}
    return Case(
        {"T": T, "depth": depth, "area": area, "ice": ice, **fluxes}, {"energy": {"T": nudged(T, 10, 0.25)}}
    )


def basin_water(size):
    """A bucket that drains and evaporates in proportion to what it holds."""
    rng = generator()
    precipitation, potential = rng.gamma(0.4, 8, size), rng.uniform(1, 5, size)
    storage = np.full(size, 80.0)
    for day in range(size - 1):
        storage[day + 1] = (
            storage[day] * 0.97 + precipitation[day] - potential[day] * min(storage[day] / 200, 1)
        )
    evaporation = potential * np.minimum(storage / 200, 1)
    discharge = 0.03 * storage * 1e-3 * 350e6 / DAY
    inputs = {
        "storage": storage,
        "precipitation": precipitation,
        "evaporation": evaporation,
        "potential_evaporation": potential,
        "discharge": discharge,
        "area": 350.0,
    }
    breaks = {
        "balance": {"discharge": nudged(discharge, 3, 0.01)},
        "demand": {"evaporation": replaced(evaporation, 3, potential[3] + 0.01)},
        "outflow": {"discharge": replaced(discharge, 3, -0.01)},
        "stored": {"storage": replaced(storage, 3, -0.01)},
    }
    return Case(inputs, breaks)


def flood_volume(size):
    """Water that runs downhill between the cells, with rain and one river coming in."""
    rng, steps, dt = generator(), 8, 60
    left, right = meshed_ring(size)
    area, bed = rng.uniform(800, 1200, size), rng.uniform(0, 0.3, size)
    rain, inflow = rng.uniform(0, 20, (steps, size)), np.zeros((steps, size))
    inflow[:, 0] = 2
    depth, flow = np.ones((steps, size)), np.zeros((steps, len(left)))
    for step in range(steps - 1):
        level = bed + depth[step]
        flow[step] = level[left] - level[right]
        gained = np.bincount(right, flow[step], size) - np.bincount(left, flow[step], size) + inflow[step]
        depth[step + 1] = depth[step] + dt * (gained / area + rain[step] / 3.6e6)
    mesh = {"area": area, "left": left, "right": right}
    breaks = {
        "cell_volume": {"flow": nudged(flow, (2, 3), 0.001)},
        "total_volume": {"depth": nudged(depth, (2, 3), 0.001)},
        "wet": {"depth": replaced(depth, (2, 3), -0.001)},
    }
    return Case({"depth": depth, "flow": flow, "inflow": inflow, "rain": rain, **mesh}, breaks)


def darcy(size):
    """Patches of sand and clay between fixed heads, assembled as a network of resistors and solved."""
    rng, shape, spacing = generator(), (size, 12), 100
    transmissivity, recharge = rng.choice([20.0, 500.0], shape), rng.uniform(0, 1, shape)
    cells = np.arange(size * 12).reshape(shape)
    a = np.concatenate([cells[:-1].ravel(), cells[:, :-1].ravel()])
    b = np.concatenate([cells[1:].ravel(), cells[:, 1:].ravel()])
    half_cell = 0.5 / transmissivity.ravel()
    links = sparse.coo_array((1 / (half_cell[a] + half_cell[b]), (a, b)), shape=(cells.size, cells.size))
    network = sparse.csgraph.laplacian(links + links.T).tocsr()
    inner = cells[1:-1, 1:-1].ravel()
    head = np.full(cells.size, 30.0)
    head[inner] += spsolve(network[inner][:, inner], recharge.ravel()[inner] * 1e-3 * spacing**2)
    head = head.reshape(shape)
    inputs = {"head": head, "transmissivity": transmissivity, "recharge": recharge}
    return Case(inputs, {"balance": {"head": nudged(head, (3, 3), 0.001)}})


def soil_heat(size):
    """The daily wave, damped and delayed with depth."""
    time, depth = np.arange(size) / 4, 40 * np.linspace(0, 1, 40) ** 1.2

    def wave(diffusivity):
        reach = 100 * np.sqrt(diffusivity * DAY / np.pi)
        return 15 + 8 * np.exp(-depth / reach) * np.cos(2 * np.pi * time[:, None] / 24 - depth / reach)

    return Case({"T": wave(0.5e-6), "time": time, "depth": depth}, {"conduction": {"T": wave(0.55e-6)}})


def atmospheric_column(size):
    """Columns built process by process: radiation, mixing, condensation, freezing and fallout."""
    rng, shape = generator(), (size, 30)
    cp, vaporisation, fusion = 1004.64, 2.501e6, 3.337e5
    dp = rng.uniform(2000, 4500, shape)
    mass = dp / 9.80665
    radiation = np.cumsum(rng.normal(3, 3, (size, 31)), axis=1)  # net downwards, from the top
    latent, sensible = rng.uniform(0, 200, size), rng.uniform(-20, 80, size)
    mixed_into = rng.dirichlet(np.ones(30), size)
    condensed, frozen, raining, snowing = rng.uniform(0, 1e-8, (4, *shape))
    heating = (sensible[:, None] * mixed_into - np.diff(radiation)) / mass
    inputs = {
        "dp": dp,
        "dT": (heating + vaporisation * condensed + fusion * frozen) / cp,
        "dq_vapour": latent[:, None] / vaporisation * mixed_into / mass - condensed,
        "dq_liquid": condensed - frozen - raining,
        "dq_ice": frozen - snowing,
        "rain": (raining * mass).sum(1),
        "snow": (snowing * mass).sum(1),
        "latent": latent,
        "sensible": sensible,
        "radiation_top": radiation[:, 0],
        "radiation_surface": radiation[:, -1],
    }
    breaks = {
        "water": {"rain": 1.001 * inputs["rain"]},
        "enthalpy": {"dT": nudged(inputs["dT"], (3, 3), 1e-7)},
    }
    return Case(inputs, breaks)


def aerosol_mass(size):
    """Each mode hands its mass on in shares that sum to one, while particles coagulate."""
    rng = generator()
    mass, number = rng.lognormal(0, 1, (size, 4, 7)), rng.lognormal(6, 1, (size, 7))
    change = mass @ rng.dirichlet(np.ones(7), 7) - mass
    coagulated = number / (1 + 1e-4 * number) - number
    breaks = {
        "conserved": {"mass_change": nudged(change, (3, 1, 2), 0.001)},
        "positive_mass": {"mass_change": replaced(change, (3, 1, 2), -1.001 * mass[3, 1, 2])},
        "positive_number": {"number_change": replaced(coagulated, (3, 2), -1.001 * number[3, 2])},
    }
    return Case({"mass": mass, "mass_change": change, "number": number, "number_change": coagulated}, breaks)


def downscaling(size):
    fine = generator().gamma(0.5, 6, (size, 12, 20))
    coarse = fine.reshape(size, 3, 4, 5, 4).mean((2, 4))
    breaks = {
        "block_mean": {"fine": nudged(fine, (3, -1, -1), 0.01)},
        "positive": {"fine": replaced(fine, (3, 5, 5), -0.01)},
    }
    return Case({"fine": fine, "coarse": coarse}, breaks)


BUILDERS = (
    lake_density,
    lake_energy,
    basin_water,
    flood_volume,
    darcy,
    soil_heat,
    atmospheric_column,
    aerosol_mass,
    downscaling,
)
