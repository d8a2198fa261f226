"""The smallest equality: a body moving at a known speed, seen in a few noisy samples."""

import torch

import pgnn_dsl

LAW = """
const v = 2      # speed, m/s
const Y0 = 1     # position at the start, m
motion: Y = v*D + Y0
"""
SAMPLES = 8
NOISE = 1.0  # m


def true_position(duration: torch.Tensor) -> torch.Tensor:
    return 2 * duration + 1


def train(laws: pgnn_dsl.Constraints, weighting: float, seed: int) -> torch.nn.Module:
    """Fit samples from the first 5 s. The law needs no samples, so it can cover all 10 s."""
    torch.manual_seed(seed)
    sampled = 5 * torch.rand(SAMPLES, 1)
    measured = true_position(sampled) + NOISE * torch.randn(SAMPLES, 1)
    unlabelled = torch.linspace(0, 10, 50).unsqueeze(-1)

    network = torch.nn.Sequential(torch.nn.Linear(1, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
    guided = pgnn_dsl.attach(network, laws, outputs="Y", weighting=weighting)
    optimizer = torch.optim.Adam(guided.parameters(), lr=0.02)
    for _ in range(800):
        misfit = torch.nn.functional.mse_loss(guided(sampled), measured)
        loss = guided.loss(misfit, unlabelled, D=unlabelled)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return network


def main(seed: int = 0) -> None:
    laws = pgnn_dsl.loads(LAW)
    print(f"The law:\n{LAW}")
    print(f"{SAMPLES} simulated samples of the first 5 s, with {NOISE:g} m of noise; tested on 0 to 10 s.\n")

    duration = torch.linspace(0, 10, 201).unsqueeze(-1)
    print(f"{'Network':<16}{'RMSE (m)':>10}{'Worst violation (m)':>22}")
    for name, weighting in (("without the law", 0.0), ("with the law", 10.0)):
        position = train(laws, weighting, seed)(duration).detach()
        error = (position - true_position(duration)).square().mean().sqrt()
        violation = laws.report(Y=position, D=duration)["motion"].max
        print(f"{name:<16}{error:>10.3f}{violation:>22.3f}")
