"""A made-up temperate lake: layers that the weather heats and cools, and that mix when they are unstable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DEPTHS = np.arange(16.0)  # m; each layer is 1 m thick
YEARS = 12
SAMPLED_DAYS = 0.1  # share of days
SAMPLED_DEPTHS = 0.7  # share of depths on such a day
SENSOR_NOISE = 0.25  # °C
_DENSEST = 3.98  # °C
_WARMING = 86_400 / 4.18e6  # °C per day of one layer that absorbs 1 W/m²


@dataclass(frozen=True)
class Physics:
    extinction: float  # of sunlight, 1/m
    air_exchange: float  # share of the difference to the air that the top layer loses per day
    stirring: float  # the wind's power to mix
    diffusion: float  # m²/day


TRUE_PHYSICS = Physics(extinction=0.5, air_exchange=0.55, stirring=0.016, diffusion=0.06)
# Too murky, too sheltered and too slow to cool, like a model that nobody calibrated to this lake.
MODEL_PHYSICS = Physics(extinction=0.8, air_exchange=0.4, stirring=0.009, diffusion=0.03)


def simulate_lake() -> pd.DataFrame:
    """Always the same lake, in the form that `read_lake` returns."""
    random = np.random.default_rng(0)
    weather = _weather(random)
    truth = water_temperatures(weather, TRUE_PHYSICS)
    modelled = water_temperatures(weather, MODEL_PHYSICS)

    visited = random.random((len(weather), 1)) < SAMPLED_DAYS
    day, layer = np.nonzero(visited & (random.random(truth.shape) < SAMPLED_DEPTHS))
    samples = weather.iloc[day].reset_index(drop=True)
    return samples.assign(
        depth=DEPTHS[layer],
        observed=truth[day, layer] + random.normal(0, SENSOR_NOISE, len(day)),
        glm=modelled[day, layer],
    )


def water_temperatures(weather: pd.DataFrame, physics: Physics) -> np.ndarray:
    """[day, depth] temperatures in °C."""
    absorbed = -np.diff(np.exp(-physics.extinction * DEPTHS), append=0)
    water = np.full(len(DEPTHS), _DENSEST)
    history = []
    for air, sun, wind in weather[["air_temp", "shortwave", "wind_speed"]].to_numpy():
        # Ice forms before the whole lake is at 0 °C, and keeps out the wind and most of the light.
        frozen = water[0] < 3 and air < 0
        water = water + _WARMING * sun * absorbed * (0.03 if frozen else 0.6)
        water[0] = max(water[0] + physics.air_exchange * (air - water[0]), 0)
        water += physics.diffusion * np.diff(water, 2, prepend=water[0], append=water[-1])
        water = _mixed(water, 0 if frozen else physics.stirring * wind**2)
        history.append(water)
    return np.array(history)


def _mixed(water: np.ndarray, stirring: float) -> np.ndarray:
    """Merge layers that are unstable, or too weakly stratified to resist the wind: this makes turnover."""
    groups: list[tuple[float, int]] = []  # temperature and thickness, from the surface down
    for temperature in water.tolist():
        thickness = 1
        while groups:
            above, above_thickness = groups[-1]
            wind = stirring / above_thickness if len(groups) == 1 else 0
            if _buoyancy(above) - _buoyancy(temperature) >= wind:
                break
            groups.pop()
            heat = above * above_thickness + temperature * thickness
            thickness += above_thickness
            temperature = heat / thickness
        groups.append((temperature, thickness))
    temperatures, thicknesses = zip(*groups, strict=True)
    return np.repeat(temperatures, thicknesses)


def _buoyancy(temperature: float) -> float:
    """Roughly how much lighter than its densest water is, in kg/m³."""
    return 0.007 * (temperature - _DENSEST) ** 2


def _weather(random: np.random.Generator) -> pd.DataFrame:
    dates = pd.date_range("2001-01-01", periods=round(365.25 * YEARS))

    def season(peak_day: int) -> np.ndarray:
        return np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - peak_day) / 365.25)

    def spells(days: int) -> np.ndarray:
        """Unit noise that persists for about this many days."""
        return np.convolve(random.normal(size=len(dates)), np.ones(days) / np.sqrt(days), "same")

    return pd.DataFrame(
        {
            "date": dates,
            "air_temp": 8 + 15 * season(200) + 3 * spells(5) + 2 * spells(45),
            "shortwave": (170 + 110 * season(172)) * (1 + 0.2 * spells(2)).clip(0.2, 1.4),
            "wind_speed": (4.5 + season(20)) * np.exp(0.3 * spells(3)),
        }
    )
