"""Races what 'ridge compile' makes of a model against the engine auto, on one core, and prints one report."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Relative, since a report holds its command line.
PROGRAMS = Path(os.path.relpath(Path(__file__).resolve().parent.parent / "build/bin"))
C_FLAGS = "-DBENCHMARK_REPETITIONS=1 -DBENCHMARK_SECONDS=0.3"


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def build(model: str, backend: str, folder: Path) -> Path:
    settings = [] if backend == "c" else ["-c", "threads=1"]
    run(PROGRAMS / "ridge", "compile", model, "--backend", backend, "-f", "selftest,benchmark", "-o", folder, *settings)
    flags = f"{C_FLAGS} -march=native" if backend == "c" else C_FLAGS
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", f"-DCMAKE_C_FLAGS={flags}")
    run("cmake", "--build", folder / "build")
    return folder / "build/model_main"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RIDGE_CACHE_DIR"] = scratch  # so that auto has no records, as the compiled code has none
        programs = {name: build(options.model, name, Path(scratch, name)) for name in ("simd", "c", "opencl")}
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        auto = ["--model", options.model, "--engine=auto", "--benchmark_min_time=0.3", "--benchmark_format=json"]
        for _ in range(options.rounds):
            report = json.loads(run(PROGRAMS / "ridge-networks", *auto))
            rows += report["benchmarks"]
            for backend, program in programs.items():
                (row,) = json.loads(run(program))["benchmarks"]
                name = row["name"].replace("/compiled/", f"/compiled_{backend}/")
                rows.append(row | {"name": name, "run_name": name, "binary_bytes": program.stat().st_size})
    json.dump({"context": report["context"], "benchmarks": rows}, sys.stdout, indent=2)


if __name__ == "__main__":
    main()
