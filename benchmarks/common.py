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


def fewrun(verb, study, *settings, **options):
    """The command on a fresh folder. Returns its result, its seconds and its peak resident bytes."""
    with tempfile.TemporaryDirectory() as out:
        changes = [word for setting in settings for word in ("--set", setting)]
        _, seconds, peak = measured([sys.executable, "-m", "fewrun", verb, study, "--out", out, *changes], **options)
        return json.loads(Path(out, "result.json").read_text("utf-8")), seconds, peak


def print_machine():
    print(f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}\n")


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
