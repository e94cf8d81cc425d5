"""Runs many random programs against the model. `make soak` starts it."""

import argparse
import ctypes
import multiprocessing
import signal
import sys
import time
import traceback
from multiprocessing.connection import wait

import numpy as np

from .devices import Cpu, Cuda, OpenCl
from .mixed_programs import count_variants, run_seed

DEVICES = {device.name: device for device in (Cpu, Cuda, OpenCl)}
HANG_SECONDS, REPORT_SECONDS = 600, 60


class Tally(ctypes.Structure):
    """A worker's counts, in memory that outlives its crash."""

    _fields_ = [
        (name, ctypes.c_int64)
        for name in ("seed", "right", "runs", "declined", "failed", "elements", "pinned")
    ]


def report_failure(device, seed, cause):
    print(f"{cause.rstrip()}\nto repeat it: make soak DEVICE={device} SEED={seed} PROGRAMS=1\n", flush=True)


def is_declined(device, error):
    """The CPU takes every program. Another device may have no solver for a part of one."""
    return device != "cpu" and isinstance(error, ValueError) and str(error).startswith("no allowed solver")


@np.errstate(invalid="ignore")
def count_pinned(bounds):
    return np.count_nonzero(2 * bounds.radius() <= 0.02 * (1 + np.abs(np.nan_to_num(bounds.middle()))))


def work(device_name, seeds, tally):
    device = DEVICES[device_name]()
    for tally.seed in seeds:
        signal.alarm(HANG_SECONDS)
        try:
            call = run_seed(device, tally.seed)
        except Exception as error:
            if is_declined(device_name, error):
                tally.declined += 1
            else:
                tally.failed += 1
                report_failure(device_name, tally.seed, traceback.format_exc(limit=-2))
            continue
        tally.right += 1
        tally.runs += 2 + count_variants(device)
        for bounds in call.expected:
            tally.elements += bounds.low.size
            tally.pinned += count_pinned(bounds)
    signal.alarm(0)


def summary(tallies, seconds):
    right, runs, declined, failed, elements, pinned = (
        sum(getattr(t, name) for t in tallies) for name, _ in Tally._fields_[1:]
    )
    return (
        f"{right} programs right, {failed} failed, {declined} declined, in {runs} runs and {seconds:.0f} s "
        f"({(right + failed) / seconds:.1f} a second); the model pinned {pinned / max(elements, 1):.1%} "
        f"of {elements} elements to 2%"
    )


def soak(device, seeds, jobs):
    """Gives whether all were right. A worker that dies is replaced by one that starts after its seed."""
    context = multiprocessing.get_context("fork")
    tallies, workers, began = [context.RawValue(Tally) for _ in range(jobs)], {}, time.monotonic()

    def start(share, tally):
        if share:
            tally.seed = share[0]
            worker = context.Process(target=work, args=(device, share, tally), daemon=True)
            worker.start()
            workers[worker.sentinel] = worker, share, tally

    for job, tally in enumerate(tallies):
        start(seeds[job::jobs], tally)
    while workers:
        ended = wait(list(workers), REPORT_SECONDS)
        for worker, share, tally in map(workers.pop, ended):
            worker.join()
            if worker.exitcode:
                tally.failed += 1
                report_failure(device, tally.seed, f"the process ended with {worker.exitcode}")
                start(share[share.index(tally.seed) + 1 :], tally)
        if not ended or not workers:
            print(summary(tallies, time.monotonic() - began), flush=True)
    return any(tally.right for tally in tallies) and not any(tally.failed for tally in tallies)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first program's; each next one adds 1")
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    asked = parser.parse_args()
    DEVICES[asked.device]()  # a missing library is one error, and not one for each seed
    sys.exit(not soak(asked.device, range(asked.seed, asked.seed + asked.programs), asked.jobs))
