"""Trains in each way that test_distributed.py compares. Run as a script, it is one of two ranks."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel

import pgnn_dsl

SOURCE = """
param k = 0.5
var T[d], top
rising: k * T[d] <= T[d+1] + top over d
start: T[d=0] = top with reduce=sum
prior: k = 1 with reduce=sum
"""
STEPS = 8
WAYS = {
    "fixed": {"weighting": 2.0},
    "balanced": {"weighting": "balanced"},
    "lagrangian": {"weighting": "lagrangian", "steps": 80},
    "no data": {"weighting": 2.0, "has_data": False},
    "unused parameters sought": {"weighting": "balanced", "find_unused_parameters": True},
    "accumulated": {"weighting": "balanced", "accumulates": True},
}


def make(weighting):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 4))
    laws = pgnn_dsl.loads(SOURCE, backend="torch")
    return pgnn_dsl.attach(model, laws, outputs="T", weighting=weighting).double()


def batch(step, rank=None):
    """The second rank has no valid sample on even steps, and one on odd steps; the first has three."""
    values = torch.randn(8, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(step))
    values[[3, 4, 5, 6, *[7] * (step % 2 == 0)], 6] = torch.nan
    own = values if rank is None else values.chunk(2)[rank]
    return own[:, :2], own[:, 2:6], own[:, 6]


def outcome(guided):
    return {"parameters": [each.detach() for each in guided.parameters()], "weights": guided.weights}


def train(rank, weighting, has_data=True, accumulates=False, steps=STEPS, **options):
    guided = make(weighting)
    wrapped = guided if rank is None else DistributedDataParallel(guided, **options)
    optimizer = torch.optim.SGD(guided.parameters(), lr=0.01)

    def backward(x, y, top):
        top = pgnn_dsl.masked(top)
        (
            guided.loss(mse_loss(wrapped(x), y), x, top=top) if has_data else guided.penalty(x, top=top)
        ).backward()

    for step in range(steps):
        optimizer.zero_grad()
        if accumulates:
            with getattr(wrapped, "no_sync", torch.enable_grad)():
                backward(*batch(step + 100, rank))
        backward(*batch(step, rank))
        optimizer.step()
    if not rank:  # Validation on one rank alone must not wait for the other.
        guided.eval().penalty(torch.zeros(1, 2).double(), top=0.0)
    return outcome(guided) | {"gradients": [each.grad for each in guided.parameters()]}


def train_with_lightning(rank):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.guided = make("lagrangian")

        def training_step(self, step):
            x, y, top = batch(int(step), rank)
            self.log_dict(self.guided.weights, batch_size=len(x))
            return self.guided.loss(mse_loss(self.guided(x), y), x, top=pgnn_dsl.masked(top))

        def validation_step(self, step):
            return self.training_step(step)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, use_distributed_sampler=False, **quiet
    )
    trainer.fit(module := Module(), range(STEPS), range(2))
    return outcome(module.guided)


def train_with_batch_norm():
    model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4)).double()
    guided = pgnn_dsl.attach(model, make(1.0).laws, outputs="T")
    wrapped = DistributedDataParallel(guided)
    for step in range(2):
        x, y, _ = batch(step, dist.get_rank())
        guided.loss(mse_loss(wrapped(x), y), x, top=0.0).backward()
    return [each.grad for each in guided.parameters()]


def wrap_the_model_alone():
    guided = make(1.0)
    guided.model = DistributedDataParallel(guided.model)
    try:
        return guided.penalty(torch.zeros(1, 2).double(), top=0.0)
    except pgnn_dsl.InputError as error:
        return str(error)


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(os.environ["LOCAL_RANK"])
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    results = {name: train(rank, **options) for name, options in WAYS.items()}
    results["lightning"] = train_with_lightning(rank)
    results["batch norm"] = train_with_batch_norm()
    results["model alone"] = wrap_the_model_alone()
    torch.save(results, folder / f"{rank}.pt")
    dist.destroy_process_group()
