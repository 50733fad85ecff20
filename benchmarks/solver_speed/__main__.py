"""Stepping speed and memory beside openEMS, gprMax and Meep: python -m benchmarks.solver_speed [CASE...]

openEMS is taken from the PATH, and the others from the Pythons that GPRMAX_PYTHON and MEEP_PYTHON name.
"""

import sys
from dataclasses import replace

from benchmarks.common import print_machine, print_table, thread_counts
from benchmarks.solver_speed import ours, peers
from benchmarks.solver_speed.cases import CASES, Case


def best_threads(run):
    """From a short run that is too large for the cache."""
    return max(thread_counts(), key=lambda threads: run(Case(110, 150), threads).speed)


def main(names):
    print_machine()
    solvers = {"fewrun": ours.run, **peers.installed()}
    threads = {name: best_threads(run) for name, run in solvers.items()}
    print("Threads:", threads, "\n")
    rows = []
    for name in names:
        case = CASES[name]
        timings = {solver: run(case, threads[solver]) for solver, run in solvers.items()}
        own, *others = timings.values()
        bare = ours.run(replace(case, side=32, shells=()), threads["fewrun"]).memory
        ratios = ["-", "-"]
        if others:
            ratios = [
                f"{own.speed / max(t.speed for t in others):.1f}x",
                f"{min(t.whole for t in others) / own.whole:.1f}x",
            ]
        memory = f"{(own.memory - bare) / case.cells:.0f} + {bare / 1e6:.0f} MB"
        rows.append([name, *(f"{t.speed:.0f}" for t in timings.values()), *ratios, memory])
        print(name, timings, file=sys.stderr, flush=True)
    print_table(["Mcells/s", *solvers, "stepping", "whole command", "B/cell"], rows)


main(sys.argv[1:] or CASES)
