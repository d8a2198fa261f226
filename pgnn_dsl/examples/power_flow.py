"""A network learns AC power flow on a six-bus grid from a few solved cases and many unsolved ones."""

import torch
from torch import Tensor, nn

import pgnn_dsl
from pgnn_dsl.examples.fitting import minimise, perceptron
from pgnn_dsl.training.guided import Guided

# A made-up grid, in per-unit values. Bus 0 holds 1 pu at angle 0 and supplies what the five loads draw.
BUSES = 6
GRID = {
    "src": torch.tensor([0, 0, 1, 1, 2, 3, 4]),
    "dst": torch.tensor([1, 2, 2, 3, 4, 5, 5]),
    "r": torch.tensor([0.02, 0.03, 0.05, 0.04, 0.03, 0.05, 0.04]),
    "x": torch.tensor([0.06, 0.10, 0.16, 0.12, 0.10, 0.15, 0.14]),
    "charging": torch.tensor([0.03, 0.02, 0.02, 0.02, 0.01, 0.02, 0.01]),
}
PEAK = torch.tensor([[0.6], [0.25]])  # The most active and reactive power that a load draws.
SOLVED, UNSOLVED, TESTED = 16, 256, 1000


def draw_loads(cases: int) -> Tensor:
    """[case, active or reactive, load]"""
    return PEAK * torch.rand(cases, 2, BUSES - 1)


def solve(loads: Tensor) -> Tensor:
    """The complex voltage at each bus, by fixed-point iteration on the admittance matrix."""
    start, end = torch.eye(BUSES, dtype=torch.complex128)[torch.stack([GRID["src"], GRID["dst"]])]
    series = (start - end).T / torch.complex(GRID["r"], GRID["x"]) @ (start - end)
    admittance = series + torch.diag(((start + end).T * 0.5j * GRID["charging"]).sum(-1))
    impedance, injected = admittance[1:, 1:].inverse(), -torch.complex(loads[:, 0], loads[:, 1])
    voltage = torch.ones(len(loads), BUSES, dtype=torch.complex128)
    for _ in range(50):
        voltage[:, 1:] = ((injected / voltage[:, 1:]).conj() - admittance[1:, 0]) @ impedance.T
    return voltage.to(torch.complex64)


class Flow(nn.Module):
    """From the loads to the whole state. At each bus two of the four values are given and two predicted."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = perceptron(2 * (BUSES - 1), 2 * BUSES)

    def forward(self, loads: Tensor) -> dict[str, Tensor]:
        predicted = self.layers((loads / PEAK - 0.5).flatten(1)).unflatten(1, (2, BUSES))
        supply = loads.sum(-1, keepdim=True) + predicted[..., :1]
        P, Q = torch.cat([supply, -loads], -1).unbind(1)
        rise, theta = nn.functional.pad(0.1 * predicted[..., 1:], (1, 0)).unbind(1)
        return {"V": 1 + rise, "theta": theta, "P": P, "Q": Q}


def voltage_error(state: dict[str, Tensor], solution: Tensor) -> Tensor:
    """The mean squared distance between the predicted and the solved complex voltages."""
    return torch.view_as_real(torch.polar(state["V"], state["theta"]) - solution).square().sum(-1).mean()


def train(weighting: float, seed: int, rounds: int = 60) -> Guided:
    torch.manual_seed(seed)
    solved, unsolved = draw_loads(SOLVED), draw_loads(UNSOLVED)
    solution = solve(solved)

    guided = pgnn_dsl.attach(Flow(), pgnn_dsl.load("ac_power_flow"), weighting=weighting)
    minimise(
        lambda: guided.loss(1e4 * voltage_error(guided(solved), solution), unsolved, **GRID),
        guided,
        rounds,
        f"weighting {weighting:g}",
    )
    return guided


def main(seed: int = 0) -> None:
    print("The law: pgnn-dsl library ac_power_flow")
    print(f"{BUSES} buses. The network sees {SOLVED} solved cases, and the law {UNSOLVED} unsolved ones;")
    print(f"it is tested against a solver on {TESTED} others.\n")

    torch.manual_seed(seed + 1)
    loads = draw_loads(TESTED)
    solution = solve(loads)
    print(f"{'Network':<16}{'Voltage RMSE (pu)':>19}{'Mean active mismatch (pu)':>28}")
    for name, weighting in (("without the law", 0.0), ("with the law", 100.0)):
        guided = train(weighting, seed)
        error = voltage_error(guided(loads), solution).detach().sqrt()
        mismatch = guided.report(loads, **GRID)["active_balance"].mean
        print(f"{name:<16}{error:>19.5f}{mismatch:>28.5f}")
