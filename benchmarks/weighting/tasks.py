"""Six small problems. Each is drawn from torch's seed, with fresh unlabelled points at every step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

import pgnn_dsl
from pgnn_dsl.examples import heat, power_flow, sird
from pgnn_dsl.examples.fitting import perceptron

TEST_WINDOWS = {"mille_lacs": ("2002-11-17", "2012-12-28"), "mendota": ("1983-02-07", "2006-04-04")}
DRIVERS = ["depth", "glm", "shortwave", "longwave", "air_temp", "rel_humidity", "wind_speed"]


@dataclass
class Task:
    model: nn.Module
    laws: pgnn_dsl.Constraints
    data_loss: Callable[[], Tensor]
    unlabelled: Callable[[], Tensor]
    error: Callable[[], Tensor]
    test_points: Tensor  # Where violations are measured.
    steps: int = 1000
    options: dict[str, Any] = field(default_factory=dict)  # Of `attach`.
    given: dict[str, Tensor] = field(default_factory=dict)  # The laws' other inputs.


def rod() -> Task:
    """One term with a second derivative; exact data on the start and the ends."""
    model = heat.Rod()
    along, zeros = torch.linspace(0, 1, 32), torch.zeros(32)
    sides = ((along, zeros), (zeros, along), (zeros + 1, along))
    known = heat.EXTENT * torch.cat([torch.stack(side, -1) for side in sides])
    measured, test = heat.exact(known), heat.EXTENT * torch.rand(4000, 2)
    return Task(
        model,
        pgnn_dsl.load("heat", constants={"alpha": heat.ALPHA}),
        lambda: mse_loss(model(known), measured),
        lambda: heat.EXTENT * torch.rand(128, 2),
        lambda: mse_loss(model(test), heat.exact(test)).sqrt(),
        test,
        options={"outputs": "T", "inputs": ["x", "t"]},
    )


def burgers() -> Task:
    """Two terms, by differences on a grid; a sine wave steepens, seen by 60 noisy measurements."""
    viscosity, times, places, duration = 0.03, 12, 32, 0.4
    t, x = torch.linspace(0, duration, times), torch.arange(places) / places
    t, angle = torch.meshgrid(t, 2 * math.pi * x, indexing="ij")
    grid = torch.stack([2 * t / duration - 1, angle.cos(), angle.sin()], -1)
    # Cole and Hopf's solution, by quadrature.
    shift = (4 * viscosity * t[..., None].double()).sqrt() * torch.linspace(-8, 8, 801)
    origin = angle[..., None] - 2 * math.pi * shift
    shares = (origin.cos() / (4 * math.pi * viscosity) - torch.linspace(-8, 8, 801) ** 2).softmax(-1)
    exact = (shares * origin.sin()).sum(-1).float()
    seen = torch.randperm(exact.numel())[:60]
    points, measured = grid.flatten(0, 1)[seen], exact.flatten()[seen] + 0.05 * torch.randn(60)
    model = perceptron(3, 1)
    constants = {"nu": viscosity, "dx": 1 / places, "dt": duration / (times - 1)}
    return Task(
        model,
        pgnn_dsl.load("burgers", constants=constants),
        lambda: mse_loss(model(points)[:, 0], measured),
        lambda: grid,
        lambda: mse_loss(model(grid)[..., 0], exact).sqrt(),
        grid,
        options={"outputs": "u"},
    )


def epidemic() -> Task:
    """Five terms and three unknown rates; noisy counts on every fourth day."""
    model, truth = sird.Epidemic(), _epidemic()
    days = torch.arange(1.0, sird.DAYS + 1).unsqueeze(-1)
    log_counts = truth[::4, 1:].log() + 0.1 * torch.randn(len(days[::4]), 3)
    return Task(
        model,
        pgnn_dsl.load("sird"),
        lambda: mse_loss(model(days[::4])[:, 1:].log(), log_counts),
        lambda: 1 + (sird.DAYS - 1) * torch.rand(64, 1),
        lambda: mse_loss(model(days), truth).sqrt(),
        days,
        steps=800,
        options={"outputs": ["S", "I", "R", "D"], "inputs": ["t"]},
    )


def grid() -> Task:
    """Two terms on a graph; 16 solved cases."""
    model, solved, test = power_flow.Flow(), power_flow.draw_loads(16), power_flow.draw_loads(1000)
    solution = power_flow.solve(solved)
    return Task(
        model,
        pgnn_dsl.load("ac_power_flow"),
        lambda: power_flow.voltage_error(model(solved), solution),
        lambda: power_flow.draw_loads(64),
        lambda: power_flow.voltage_error(model(test), power_flow.solve(test)).sqrt(),
        test,
        steps=800,
        given=power_flow.GRID,
    )


def lake(path: Path, is_validation: bool) -> Task:
    """One inequality with a linear penalty; real measurements in mini-batches."""
    features, observed, profiles, training, test, test_profiles = _lake(path, is_validation)
    model = nn.Sequential(perceptron(features.shape[1], 1), _Degrees())

    def data_loss() -> Tensor:
        rows = training[torch.randint(len(training), (128,))]
        return mse_loss(model(features[rows]), observed[rows])

    return Task(
        model,
        pgnn_dsl.load("lake_density"),
        data_loss,
        lambda: profiles[torch.randint(len(profiles), (16,))],
        lambda: mse_loss(model(features[test]), observed[test]).sqrt(),
        test_profiles,
        options={"outputs": "T"},
    )


def all_tasks(lakes: Path | None, is_validation: bool) -> dict[str, Callable[[], Task]]:
    real = {name: partial(lake, lakes / f"{name}.csv", is_validation) for name in TEST_WINDOWS if lakes}
    return real | {"heat": rod, "burgers": burgers, "sird": epidemic, "power_flow": grid}


class _Degrees(nn.Module):
    def forward(self, standardized: Tensor) -> Tensor:
        return 15 + 7 * standardized.squeeze(-1)


_epidemic = cache(sird.simulate)


@cache
def _lake(path: Path, is_validation: bool) -> tuple[Tensor, ...]:
    """For validation, every fourth year of the training data stands in for the test window."""
    table = pd.read_csv(path, parse_dates=["date"]).sort_values(["date", "depth"])
    is_test = table["date"].between(*TEST_WINDOWS[path.stem])
    is_scored = ~is_test & (table["date"].dt.year % 4 == 0) if is_validation else is_test
    angle = 2 * np.pi * table["date"].dt.day_of_year / 365.25
    columns = table[DRIVERS].assign(sine=np.sin(angle), cosine=np.cos(angle))
    features = torch.tensor(((columns - columns.mean()) / columns.std()).to_numpy(np.float32))
    sizes = table.groupby("date").size().to_numpy()
    # Sixteen rows of each date; a short profile repeats some, which breaks no law.
    rows = (sizes.cumsum() - sizes)[:, None] + np.linspace(0, sizes - 1, 16, axis=1).round().astype(int)
    rows = rows[sizes > 1]
    return (
        features,
        torch.tensor(table["observed"].to_numpy(np.float32)),
        features[rows],
        torch.tensor(np.flatnonzero(~is_test & ~is_scored)),
        torch.tensor(np.flatnonzero(is_scored)),
        features[rows[is_scored.to_numpy()[rows[:, 0]]]],
    )
