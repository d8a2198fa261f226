"""A physics-informed network: a copper rod cools, and only its start and its ends are known."""

import math

import torch
from torch import Tensor, nn

import pgnn_dsl
from pgnn_dsl.examples.fitting import minimise, perceptron
from pgnn_dsl.training.guided import Guided

LENGTH = 0.1  # m
DURATION = 10.0  # s
ALPHA = 1.16e-4  # m²/s
ENDS = 20.0  # °C
MODES = {1: 60.0, 3: 20.0}  # The start's sine waves, and their heights in K.
EXTENT = torch.tensor([LENGTH, DURATION])


def exact(points: Tensor) -> Tensor:
    """The Fourier series at rows of (x, t)."""
    x, t = points.unbind(-1)
    T = torch.full_like(x, ENDS)
    for mode, height in MODES.items():
        k = mode * math.pi / LENGTH
        T = T + height * torch.sin(k * x) * torch.exp(-ALPHA * k**2 * t)
    return T


class Rod(nn.Module):
    """From (x, t) to °C. The scaling is inside, so the law's derivatives are in metres and seconds."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = perceptron(2, 1)

    def forward(self, points: Tensor) -> Tensor:
        return ENDS + 30 * self.layers(4 * points / EXTENT - 2).squeeze(-1)


def train(weighting: float, seed: int, rounds: int = 100) -> Guided:
    torch.manual_seed(seed)
    along, zeros = torch.linspace(0, 1, 50), torch.zeros(50)
    sides = ((along, zeros), (zeros, along), (zeros + 1, along))
    known = EXTENT * torch.cat([torch.stack(side, -1) for side in sides])
    measured = exact(known)
    inside = EXTENT * torch.quasirandom.SobolEngine(2, scramble=True, seed=seed).draw(512)

    laws = pgnn_dsl.load("heat", constants={"alpha": ALPHA})
    guided = pgnn_dsl.attach(Rod(), laws, outputs="T", inputs=["x", "t"], weighting=weighting)
    minimise(
        lambda: guided.loss(nn.functional.mse_loss(guided(known), measured), inside),
        guided,
        rounds,
        f"weighting {weighting:g}",
    )
    return guided


def main(seed: int = 0) -> None:
    print("The law: pgnn-dsl library heat")
    print(f"A {LENGTH:g} m copper rod for {DURATION:g} s. The network sees the start and the two ends;")
    print("it is tested against the exact solution on a 101 x 101 grid.\n")

    grid = EXTENT * torch.cartesian_prod(*[torch.linspace(0, 1, 101)] * 2)
    print(f"{'Network':<16}{'RMSE (K)':>10}{'Worst error (K)':>18}{'Mean violation (K/s)':>23}")
    for name, weighting in (("without the law", 0.0), ("with the law", 1.0)):
        guided = train(weighting, seed)
        error = (guided(grid).detach() - exact(grid)).abs()
        violation = guided.report(grid)["heat"].mean
        print(f"{name:<16}{error.square().mean().sqrt():>10.3f}{error.max():>18.3f}{violation:>23.3f}")
