"""An inverse problem: the rates of an epidemic, recovered from noisy counts."""

import torch
from torch import Tensor, nn

import pgnn_dsl
from pgnn_dsl.examples.fitting import minimise, perceptron

RATES = {"beta": 0.45, "gamma": 0.07, "mu": 0.02}  # per day; the file starts from 0.3, 0.1 and 0.01
DAYS = 60
NOISE = 0.05  # relative


def simulate() -> Tensor:
    """S, I, R and D at the end of each day, by the midpoint rule."""

    def slopes(shares: Tensor) -> Tensor:
        S, sick = shares[:2]
        infections, recoveries, deaths = RATES["beta"] * S * sick, RATES["gamma"] * sick, RATES["mu"] * sick
        return torch.stack([-infections, infections - recoveries - deaths, recoveries, deaths])

    shares, days, steps = torch.tensor([0.99, 0.01, 0, 0], dtype=torch.float64), [], 20
    for _ in range(DAYS):
        for _ in range(steps):
            shares = shares + slopes(shares + slopes(shares) / (2 * steps)) / steps
        days.append(shares)
    return torch.stack(days).float()


class Epidemic(nn.Module):
    """From the day to the four shares."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = perceptron(1, 4)

    def forward(self, day: Tensor) -> Tensor:
        return self.layers(4 * day / DAYS - 2).softmax(-1)


def recover(seed: int, rounds: int = 50) -> dict[str, float]:
    """Fits the network and the file's three params together. Nobody counts the susceptible."""
    torch.manual_seed(seed)
    days = torch.arange(1.0, DAYS + 1).unsqueeze(-1)
    log_counts = simulate()[:, 1:].log() + NOISE * torch.randn(DAYS, 3)
    between = torch.linspace(1, DAYS, 200).unsqueeze(-1)

    laws = pgnn_dsl.load("sird")
    guided = pgnn_dsl.attach(Epidemic(), laws, outputs=["S", "I", "R", "D"], inputs=["t"], weighting=1.0)
    minimise(
        lambda: guided.loss(nn.functional.mse_loss(guided(days)[:, 1:].log(), log_counts), between),
        guided,
        rounds,
        "fitting",
    )
    return {name: laws.params[name].item() for name in RATES}


def main(seed: int = 0) -> None:
    print("The law: pgnn-dsl library sird")
    print(f"{DAYS} days of simulated counts of the infected, recovered and dead, with {NOISE:.0%} noise.\n")

    recovered = recover(seed)
    print(f"{'Rate (1/day)':<14}{'True':>8}{'Recovered':>12}{'Error':>9}")
    for name, true in RATES.items():
        print(f"{name:<14}{true:>8.4f}{recovered[name]:>12.4f}{recovered[name] / true - 1:>+9.1%}")
