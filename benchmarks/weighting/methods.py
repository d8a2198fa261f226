"""One training run. Every method gets the same network, batches, optimiser and schedule."""

from collections.abc import Callable

import cooper
import torch

import pgnn_dsl
from benchmarks.weighting.tasks import Task

LEARNING_RATE = 0.01
SWEEP = ["0.001", "0.01", "0.1", "1", "10", "100", "1000"]
AUTOMATIC = ["balanced", "lagrangian"]
COOPER_DUAL_RATE = 0.01
COOPER_PENALTY = 1.0
COOPER_GROWTH = 1.001


def train(task: Task, method: str) -> tuple[float, float]:
    """The test error, and the sum over the constraints of the mean violation in units of its `scale`."""
    weighting = float(method) if method in SWEEP else method if method in AUTOMATIC else 1.0
    guided = pgnn_dsl.attach(task.model, task.laws, weighting=weighting, **task.options)
    optimizer = torch.optim.Adam(guided.parameters(), lr=LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, task.steps)

    def own_step() -> None:
        optimizer.zero_grad()
        guided.loss(task.data_loss(), task.unlabelled(), **task.given).backward()
        optimizer.step()

    step = _cooper_step(task, guided, optimizer) if method == "cooper" else own_step
    for _ in range(task.steps):
        step()
        schedule.step()
    report = guided.report(task.test_points, **task.given)
    violation = sum(report[each.name].mean / each.scale for each in task.laws.program.constraints)
    return task.error().item(), violation


def _cooper_step(task: Task, guided: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Callable[[], None]:
    """A multiplier for each constraint, on the norm of its violations: the points change at every step."""
    powers = torch.tensor([0.5 if each.penalty == "squared" else 1 for each in task.laws.program.constraints])

    class Problem(cooper.ConstrainedMinimizationProblem):
        def __init__(self) -> None:
            super().__init__()
            self.laws = cooper.Constraint(
                cooper.ConstraintType.INEQUALITY,
                cooper.formulations.AugmentedLagrangian,
                cooper.multipliers.DenseMultiplier(num_constraints=len(powers)),
                cooper.penalty_coefficients.DensePenaltyCoefficient(torch.full_like(powers, COOPER_PENALTY)),
            )

        def compute_cmp_state(self) -> cooper.CMPState:
            loss = task.data_loss()
            terms = torch.stack(list(guided.terms(task.unlabelled(), **task.given).values()))
            norms = terms.clamp(min=1e-30) ** powers
            return cooper.CMPState(loss, {self.laws: cooper.ConstraintState(violation=norms)})

    problem = Problem()
    dual = torch.optim.SGD(problem.dual_parameters(), lr=COOPER_DUAL_RATE, maximize=True)
    both = cooper.optim.AlternatingDualPrimalOptimizer(problem, optimizer, dual)
    growth = cooper.penalty_coefficients.MultiplicativePenaltyCoefficientUpdater(
        COOPER_GROWTH, has_restart=False
    )
    return lambda: growth.step(both.roll().cmp_state.observed_constraints)
