"""Rewrites the benchmark reports in results/ with one line for each repetition, and without what can be derived."""

import json
from typing import Any

from reports import RESULTS

DIGITS = 6


def rounded(value: Any) -> Any:
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) and not value.is_integer() else value


def line(run: dict[str, Any]) -> str:
    return json.dumps({key: rounded(value) for key, value in run.items()}, separators=(",", ":"))


def main() -> None:
    for path in RESULTS.glob("*.json"):
        report = json.loads(path.read_bytes())
        if "benchmarks" not in report:
            continue
        runs = ",\n".join(line(run) for run in report.pop("benchmarks") if run["run_type"] == "iteration")
        head = json.dumps(report, indent=1).removesuffix("\n}")
        path.write_text(f'{head},\n "benchmarks": [\n{runs}\n]}}\n', encoding="utf-8")


if __name__ == "__main__":
    main()
