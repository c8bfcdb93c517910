"""Reads the reports in results/, for write_figures.py."""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).resolve().parent.parent / "results"
INSTRUCTION_SETS = {"AVX3": "AVX-512"}  # from Highway's names


@dataclass
class Row:
    """The repetitions of one benchmark."""

    subject: str  # the network, or a kernel's problem
    engine: str
    precision: str
    without: str
    runs: list[dict[str, Any]]

    def values(self, counter: str) -> list[float]:
        return [run[counter] for run in self.runs]

    def median(self, counter: str = "") -> float:
        """By default of the time, in milliseconds: the median of each repetition's median run, or else of its mean."""
        return statistics.median(self.values(counter or ("p50_ms" if "p50_ms" in self.runs[0] else "real_time")))

    def fastest(self) -> float:
        """A kernel's row has no times of single runs, so there it is the best repetition."""
        return min(float(run.get("min_ms", run["real_time"])) for run in self.runs)

    def error(self) -> str:
        return next((str(run["error_message"]) for run in self.runs if run.get("error_occurred")), "")


@cache
def load(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_bytes())


def names_starting(prefix: str) -> list[str]:
    return sorted(path.stem for path in RESULTS.glob(f"{prefix}*.json"))


def other_cpus() -> list[str]:
    """What goes before a report's name, for each other kind of CPU."""
    return sorted(f"cpus/{path.name}/" for path in RESULTS.glob("cpus/*"))


def rows_of(*reports: str) -> list[Row]:
    runs = defaultdict(list)
    for report in reports:
        for run in load(report)["benchmarks"]:
            if run["run_type"] == "iteration":
                runs[run["name"]].append(run)
    rows = []
    for name, repetitions in runs.items():
        network, engine, precision, problem, *settings = name.split("/")
        without = next((setting.split(":")[1] for setting in settings if setting.startswith("without:")), "none")
        is_setting = ":" in problem and problem[0].isalpha()  # a matmul's descriptor has a colon too
        rows.append(Row(network if is_setting else problem, engine, precision, without, repetitions))
    return sorted(rows, key=lambda row: (row.subject.lower(), row.engine))


def by_subject(*reports: str, precision: str = "f32") -> dict[str, dict[str, Row]]:
    """The rows of each subject, by engine."""
    subjects: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows_of(*reports):
        if row.precision == precision:
            subjects[row.subject][row.engine] = row
    return subjects


def token_rates(report: str, threads: int) -> dict[tuple[str, str], dict[str, dict[str, float]]]:
    """Tokens a second by the median: for each language model and type, for each kind of row, and for each engine."""
    rates: dict[tuple[str, str], dict[str, dict[str, float]]] = {}
    for row in rows_of(report):
        _, _, precision, passage, _, _, own_threads, *_ = row.runs[0]["name"].split("/")
        if own_threads == f"threads:{threads}":
            passages = rates.setdefault((row.subject.removesuffix(f"_{precision}"), precision), {})
            passages.setdefault(passage, {})[row.engine] = 1e3 * int(passage.split(":")[1]) / row.median()
    return rates


def machine_of(report: str) -> str:
    context = load(report)["context"]
    instructions = INSTRUCTION_SETS.get(context["instruction_set"], context["instruction_set"])
    return f"{context['cpu_model'].replace('(R)', '').removesuffix(' Processor')} with {instructions}"


def host_of(report: str) -> str:
    """With the caches, since a virtual machine may give several generations of a CPU one name."""
    sizes = {one["level"]: one["size"] for one in load(report)["context"]["caches"] if one["type"] != "Instruction"}
    caches = (
        f"L{level} {size / 2**20:g} MiB" if size >= 2**20 else f"L{level} {size >> 10} KiB"
        for level, size in sizes.items()
    )
    return f"{machine_of(report)} ({', '.join(caches)})"
