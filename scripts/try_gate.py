"""Counts how often regression gates are wrong, on the twenty rows of test/gate/rows.cpp. Prints JSON."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parent.parent / "build"
RIDGE = BUILD / "bin/ridge"
ROWS = BUILD / "test/ridge-gate-rows"
COMPARE_PY = "/usr/share/benchmark/compare.py"
THRESHOLD = 0.05
# It streams through memory, and works in bursts, so that it cannot fall on both sides alike.
NEIGHBOUR = """
import random, time
block = bytearray(64 << 20)
while True:
    end = time.monotonic() + random.uniform(0.1, 1)
    while time.monotonic() < end:
        bytes(block)
    time.sleep(random.uniform(0, 0.3))
"""

Gates = Callable[[Path, Path, Path], dict[str, set[str]]]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True).stdout


def slower_rows(*command: object) -> set[str]:
    rows = json.loads(output_of(RIDGE, *command, "--json"))["rows"]
    return {row["name"] for row in rows if row["verdict"] == "slower"}


def compare_reports(old: Path, new: Path, folder: Path) -> dict[str, set[str]]:
    """compare.py gives no verdict, so a row counts where its U test passes and its median is past the threshold."""
    reports = folder / "old.json", folder / "new.json"
    for program, report in zip((old, new), reports):
        flags = "repetitions=9", "min_time=0.002", "enable_random_interleaving=true", f"out={report}"
        output_of(program, *(f"--benchmark_{flag}" for flag in flags))
    output_of("/usr/bin/python3", COMPARE_PY, "-d", folder / "diff.json", "benchmarks", *reports)
    rows = {row["name"]: row for row in json.loads((folder / "diff.json").read_bytes())}
    named = {
        name
        for name, row in rows.items()
        if row["utest"].get("time_pvalue", 1) < 0.05 and rows[f"{name}_median"]["measurements"][0]["time"] > THRESHOLD
    }
    return {"compare.py": named, "ridge compare": slower_rows("compare", *reports)}


def run_trials(gates: Gates, trials: int, slowed: bool) -> dict[str, Any]:
    names = output_of(ROWS, "--benchmark_list_tests").split()
    counts: dict[str, dict[str, int]] = {}
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        # Names of one length put the two programs' stacks in the same place.
        old, new = Path(folder, "before"), Path(folder, "slowed" if slowed else "second")
        for link in old, new:
            link.symlink_to(ROWS)
        for trial in range(trials):
            os.environ["CHANGED_ROW"] = str(trial % len(names))
            right = {names[trial % len(names)]} if slowed else set()
            start = time.monotonic()
            for gate, named in gates(old, new, Path(folder)).items():
                count = counts.setdefault(gate, {"right": 0, "false_alarms": 0, "misses": 0})
                count["right"] += named == right
                count["false_alarms"] += bool(named - right)
                count["misses"] += bool(right - named)
                print(f"trial {trial + 1}, {gate}: {sorted(named)}, of {sorted(right)}", file=sys.stderr)
            seconds.append(time.monotonic() - start)
    return {gate: {**count, "median_seconds": round(statistics.median(seconds), 1)} for gate, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--cases", default="same,busy,slowed")
    parser.add_argument("ab_flags", nargs="*", help="after --, for ridge ab")
    options = parser.parse_args()

    def race(old: Path, new: Path, _: Path) -> dict[str, set[str]]:
        return {"ridge ab": slower_rows("ab", old, new, *options.ab_flags)}

    results: dict[str, Any] = {"trials": options.trials, "ab_flags": options.ab_flags}
    for case in options.cases.split(","):
        with subprocess.Popen([sys.executable, "-c", NEIGHBOUR if case == "busy" else ""]) as neighbour:
            try:
                results[case] = {}
                for gates in race, compare_reports:
                    results[case] |= run_trials(gates, options.trials, slowed=case == "slowed")
            finally:
                neighbour.kill()
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
