"""What the benchmarks share: a cache outside the repository, measured processes and tables."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

CACHE = Path(os.environ.get("FEWRUN_BENCHMARK_CACHE", Path.home() / ".cache" / "fewrun-benchmarks"))


def measured(command, **options):
    """Run a command. Returns what it printed, its seconds and its peak resident bytes (Unix only)."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        log.seek(0)
        printed = log.read()
    if status:
        sys.exit(f"{command[0]} failed:\n{printed[-3000:]}")
    return printed, seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def fewrun(verb, study, *settings, flags=(), **options):
    """The command on a fresh folder. Returns its result, its seconds and its peak resident bytes."""
    with tempfile.TemporaryDirectory() as out:
        changes = [word for setting in settings for word in ("--set", setting)]
        command = [sys.executable, "-m", "fewrun", verb, study, "--out", out, *changes, *flags]
        _, seconds, peak = measured(command, **options)
        return json.loads(Path(out, "result.json").read_text("utf-8")), seconds, peak


def fewrun_text(verb, text, *settings, **options):
    """The same for a study's text."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(text, "utf-8")
        return fewrun(verb, Path(folder, "study.toml"), *settings, **options)


def thread_counts():
    cores = psutil.cpu_count()
    return sorted({cores, *(2**n for n in range(cores.bit_length()))})


def print_machine():
    print(f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}\n")


def table(header, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def print_table(header, rows):
    print(table(header, rows), end="\n\n", flush=True)
