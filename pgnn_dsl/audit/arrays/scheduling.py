"""Runs the regions of an audit through Dask: on this machine's threads, or on a cluster."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from pgnn_dsl.audit.arrays.pieces import Box
from pgnn_dsl.audit.arrays.regions import REGION, Job
from pgnn_dsl.audit.request import Request
from pgnn_dsl.data.failures import explained
from pgnn_dsl.diagnostics.extras import require
from pgnn_dsl.syntax.limits import deep_recursion

_MOST_AT_ONCE = REGION  # Elements, so that memory does not grow with the cores. torch uses them anyway.


def judge_all(work: Sequence[tuple[Job, Box]], request: Request) -> list[Any]:
    """What `Job.judge` gives for each, in order."""
    jobs = {job.name: job for job, _ in work}
    if len(work) == len(jobs) and request.client is None:
        return [job.judge(region) for job, region in work]
    dask = require("dask", "files", "auditing in chunks")
    # One key for each job, so that a worker gets it, and plans its constraint, only once.
    shared = {name: dask.delayed(job, traverse=False) for name, job in jobs.items()}
    tasks = [dask.delayed(Job.judge)(shared[job.name], region) for job, region in work]
    bar = tqdm(
        total=len(tasks),
        desc="Auditing",
        unit="chunk",
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
    with bar:
        if request.client is not None:
            return _on_cluster(tasks, request.client, bar)
        return _on_threads(tasks, max(job.elements(region) for job, region in work), bar)


def _on_cluster(tasks: list[Any], client: Any, bar: tqdm) -> list[Any]:
    from distributed import as_completed

    if not client.nthreads():
        tqdm.write("The cluster has no workers yet; waiting for one.", sys.stderr)
    with explained("the cluster failed; its workers need pgnn-dsl, and the data at the same path"):
        futures = client.compute(tasks)
        for future in as_completed(futures, loop=client.loop):
            future.result()  # A failure ends the audit now, not after all the other chunks.
            bar.update()
        return client.gather(futures)


def _on_threads(tasks: list[Any], largest: int, bar: tqdm) -> list[Any]:
    from dask import compute
    from dask.callbacks import Callback

    threads = max(1, min(os.cpu_count() or 1, _MOST_AT_ONCE // max(largest, 1)))
    # The limit on recursion is the whole process's: a thread that ends must not lower it for the others.
    with deep_recursion(), Callback(posttask=lambda *_: bar.update(bar.n < len(tasks))):
        return list(compute(*tasks, scheduler="threads", num_workers=threads))
