"""One network and its training. NN, PGNN0 and PGNN differ only in their `Settings`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn

import pgnn_dsl
from pgnn_dsl.examples.lake.features import physics_output, place_and_season, profiles, standardized
from pgnn_dsl.examples.lake.table import drivers_of

STEPS = 1000
LEARNING_RATE = 0.01
HIDDEN_UNITS = 32
L1, L2 = 1e-4, 0.1
PHYSICS_NOISE = 0.05  # in standard deviations
LABELLED_PER_STEP = 256
UNLABELLED_PER_STEP = 768
DEPTHS_PER_PROFILE = 24


@dataclass(frozen=True)
class Settings:
    driver_noise: float  # in standard deviations; keeps a network from knowing a date by its weather
    sees_physics: bool = False  # the physics model's temperature is an input
    law_weight: float = 0.0  # λ_PHY


class Network(nn.Module):
    """Maps [..., features] to [...] temperatures in °C."""

    def __init__(self, features: int, mean: float, spread: float) -> None:
        super().__init__()
        self.mean, self.spread = mean, spread
        self.layers = nn.Sequential(
            nn.Linear(features, HIDDEN_UNITS),
            nn.SiLU(),
            nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS),
            nn.SiLU(),
            nn.Linear(HIDDEN_UNITS, 1),
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.mean + self.spread * self.layers(inputs).squeeze(-1)


def fit_and_predict(lake: pd.DataFrame, laws: nn.Module, settings: Settings, seed: int) -> np.ndarray:
    """Train on the rows that have an observation, and return a temperature for every row."""
    inputs, noise = _inputs(lake, settings)
    observed = torch.tensor(lake["observed"].to_numpy(dtype=np.float32))
    labelled = torch.where(observed.isfinite())[0]
    unlabelled = inputs[profiles(lake, DEPTHS_PER_PROFILE)]  # [t, d, inputs]: the law needs no labels
    dates_per_step = UNLABELLED_PER_STEP // unlabelled.shape[1]

    torch.manual_seed(seed)
    network = Network(inputs.shape[1], mean=lake["observed"].mean(), spread=lake["observed"].std())
    guided = pgnn_dsl.attach(network, laws, outputs="T", weighting=settings.law_weight)
    optimizer = torch.optim.Adam(guided.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=STEPS)

    for _ in range(STEPS):
        rows = labelled[torch.randint(len(labelled), (LABELLED_PER_STEP,))]
        batch = inputs[rows] + noise * torch.randn(len(rows), len(noise))
        loss = nn.functional.mse_loss(guided(batch), observed[rows])
        loss = loss + pgnn_dsl.regularization(network, l1=L1, l2=L2)
        # Drawn even without the law, so that PGNN0 and PGNN see the very same batches.
        dates = torch.randint(len(unlabelled), (dates_per_step,))
        if settings.law_weight:
            loss = guided.loss(loss, unlabelled[dates])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    return network(inputs).detach().double().numpy()


def _inputs(lake: pd.DataFrame, settings: Settings) -> tuple[torch.Tensor, torch.Tensor]:
    """Every row's inputs to a `Network`, and how much training noise each input takes."""
    groups = [(place_and_season(lake), 0.0), (lake[drivers_of(lake)], settings.driver_noise)]
    if settings.sees_physics:
        groups.append((physics_output(lake), PHYSICS_NOISE))
    inputs = torch.column_stack([standardized(columns) for columns, _ in groups])
    return inputs, torch.tensor([noise for columns, noise in groups for _ in columns])
