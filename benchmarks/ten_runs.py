"""Hu et al.'s experiment over many seeds: python -m benchmarks.ten_runs STUDY [KEY=VALUE...]

How far is the standard deviation from ten runs off, and how often does its interval hold the reference?
Runs are kept in the benchmarks' cache, so only the first call takes long.
"""

import sys

import numpy as np

from benchmarks.common import CACHE, print_table
from benchmarks.reference import reference
from fewrun import load_study
from fewrun.analyses.uncertainty import analyse
from fewrun.runs import Runner, RunStore
from fewrun.study.document import parse_setting
from fewrun.study.progress import showing_progress

SEEDS = range(1, 21)
METHODS = ("gaussian_process", "adaptive_network", "monte_carlo")


def main(path, *settings):
    study = load_study(path, dict(map(parse_setting, settings)))
    output, rows = next(iter(study.model.scene.outputs)), []
    CACHE.mkdir(parents=True, exist_ok=True)
    with RunStore(CACHE / "runs.sqlite") as store, showing_progress(quiet=False) as progress:
        runner = Runner(study.model, store, observer=progress)
        mean, std, error = reference(runner, study.space, output)
        for method in METHODS:
            options = {"runs": study.analysis.runs, "method": method}
            found = [analyse(runner, study.space, seed=seed, **options).outputs[output] for seed in SEEDS]
            errors = np.array([abs(each.std.value / std - 1) for each in found])
            rows.append(
                [
                    method,
                    f"{np.median(errors):.1%}",
                    f"{errors.max():.1%}",
                    f"{sum(errors <= 0.012)} of {len(found)}",
                    f"{sum(each.std.low <= std <= each.std.high for each in found)} of {len(found)}",
                    f"±{np.median([(each.std.high - each.std.low) / 2 / std for each in found]):.0%}",
                    f"{np.median([abs(each.mean.value / mean - 1) for each in found]):.2%}",
                ]
            )
    print(f"Reference: mean {mean:.5g}, standard deviation {std:.5g} ± {error:.3%}\n")
    header = ["method", "median error", "worst error", "within 1.2 %", "interval holds", "half-width", "mean's error"]
    print_table(header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
