"""Rewrites the benchmark reports in results/ with one line for each repetition, and without what can be derived."""

import json
from pathlib import Path
from typing import Any

from reports import RESULTS

DIGITS = 5
DERIVED = {"axes", "run_name", "family_index", "per_family_instance_index", "repetitions", "threads"}
DERIVED |= {"items_per_second", "cpu_percent"}
# What only the page needs of each report that it shows.
FOR_THE_PAGE = {"histogram_ms": "networks.json", "runs": "networks.json", "gbps": "kernels.json"}
# All that the tables read from a report of another kind of CPU.
OF_OTHER_CPUS = {"name", "run_type", "repetition_index", "iterations", "real_time", "cpu_time", "time_unit", "min_ms"}
OF_OTHER_CPUS |= {"p50_ms", "max_error", "precision_error", "error_occurred", "error_message"}


def rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() else float(f"{value:.{DIGITS}g}")


def is_kept(key: str, report: Path) -> bool:
    if report.parent != RESULTS:
        return key in OF_OTHER_CPUS
    return key not in DERIVED and FOR_THE_PAGE.get(key, report.name) == report.name


def line(run: dict[str, Any], report: Path) -> str:
    kept = {key: rounded(value) for key, value in run.items() if is_kept(key, report)}
    return json.dumps(kept, separators=(",", ":"))


def main() -> None:
    for path in RESULTS.rglob("*.json"):
        report = json.loads(path.read_bytes())
        if "benchmarks" not in report:
            continue
        runs = ",\n".join(line(run, path) for run in report.pop("benchmarks") if run["run_type"] == "iteration")
        head = json.dumps(report, indent=1).removesuffix("\n}")
        path.write_text(f'{head},\n "benchmarks": [\n{runs}\n]}}\n', encoding="utf-8")


if __name__ == "__main__":
    main()
