"""The networks and their training: MSE + λ₁‖θ‖₁ + λ₂‖θ‖₂ + λ_PHY·L_PHY."""

from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

import pgnn_dsl
from pgnn_dsl.examples.lake.features import Features, neighbours

STEPS = 600
LEARNING_RATE = 0.02
HIDDEN_UNITS = (32, 32)
ROWS_PER_STEP = 128
PAIRS_PER_STEP = 96


class Ensemble(nn.Module):
    """Small networks side by side, which train in little more time than one."""

    def __init__(self, features: int, spreads: Tensor) -> None:
        """One member for each of `spreads`, which is the typical size of its output."""
        super().__init__()
        self.spreads = spreads.view(-1, 1, 1)
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for ins, outs in pairwise([features, *HIDDEN_UNITS, 1]):
            self.weights.append(torch.empty(len(spreads), ins, outs).uniform_(-1, 1) / ins**0.5)
            self.biases.append(torch.empty(len(spreads), 1, outs).uniform_(-1, 1) / ins**0.5)

    def forward(self, features: Tensor, base: Tensor) -> Tensor:
        """Correct the [member, ...] temperatures in `base`. Members may share their `features`."""
        hidden = features.expand(*base.shape, -1).flatten(1, -2)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias, nn.functional.silu(hidden) if layer else hidden, weight)
        return base + (self.spreads * hidden).view_as(base)


def train_ensemble(
    lake: pd.DataFrame,
    features: Features,
    training: np.ndarray,
    seed: int,
    *,
    laws: pgnn_dsl.Constraints,
    l1: float,
    l2: float,
    weighting: float | str = 0.0,
    bases: tuple[str, ...] = ("mean",),
) -> np.ndarray:
    """Train on the rows of each mask in `training`, and return [mask, row] temperatures.

    A mask gets one network for each of `bases`, and their average. A network learns how far the
    temperature is from its base: the training "mean", or the "physics" model's temperature.
    """
    inputs, noise = (torch.tensor(each, dtype=torch.float32) for each in features)
    observed, glm = (torch.tensor(lake[name].to_numpy(dtype=np.float32)) for name in ("observed", "glm"))
    masks = torch.tensor(training).repeat(len(bases), 1)
    members = len(masks)
    base = torch.stack([glm * (name == "physics") for name in bases for _ in training])
    targets = [(observed - each)[mask] for each, mask in zip(base, masks, strict=True)]
    base += torch.stack([target.mean() for target in targets]).unsqueeze(1)
    spreads = torch.stack([target.std() for target in targets])

    torch.manual_seed(seed)
    network = Ensemble(inputs.shape[1], spreads)
    guided = pgnn_dsl.attach(network, laws, outputs="T", weighting=weighting)
    parameters = list(network.parameters())
    optimizer = torch.optim.Adam(parameters, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=STEPS)

    labelled = torch.multinomial(masks.float(), STEPS * ROWS_PER_STEP, replacement=True)
    # The law needs no labels, so it sees every date. A pair of depths is the shortest profile: T[t, d].
    # Pairs are drawn even without the law, so that PGNN0 and PGNN see the very same batches.
    pairs = torch.tensor(neighbours(lake))
    unlabelled = pairs[torch.randint(len(pairs), (STEPS, PAIRS_PER_STEP))]

    for rows, profiles in zip(labelled.split(ROWS_PER_STEP, dim=1), unlabelled, strict=True):
        noisy = inputs[rows] + noise * torch.randn(ROWS_PER_STEP, len(noise))
        loss = nn.functional.mse_loss(guided(noisy, base.gather(1, rows)), observed[rows])
        # The norms run over all members; these factors leave each member's share as if it were alone.
        loss = loss + pgnn_dsl.regularization(parameters, l1=l1 / members, l2=l2 / members**0.5)
        if weighting:
            loss = guided.loss(loss, inputs[profiles], base[:, profiles])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    with torch.no_grad():
        return network(inputs, base).view(len(bases), *training.shape).mean(0).double().numpy()
