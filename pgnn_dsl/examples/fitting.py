"""The network and the optimiser that the heat, SIRD and power flow examples share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import trange

STEPS_PER_ROUND = 20


def perceptron(inputs: int, outputs: int, width: int = 32) -> nn.Module:
    """With tanh, since a law that takes a second derivative would find a ReLU network's to be 0."""
    return nn.Sequential(
        nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, outputs)
    )


def minimise(loss: Callable[[], Tensor], model: nn.Module, rounds: int, label: str) -> None:
    """L-BFGS on the whole of a small problem, which reaches far smaller residuals than Adam in the time."""
    optimizer = torch.optim.LBFGS(
        model.parameters(),
        max_iter=STEPS_PER_ROUND,
        history_size=50,
        tolerance_grad=0,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        return value.detach()

    progress = trange(rounds, desc=label, unit="round", leave=False)
    for _ in progress:
        progress.set_postfix(loss=f"{optimizer.step(evaluate):.2e}", refresh=False)
