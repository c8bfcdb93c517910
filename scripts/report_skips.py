"""Prints one line on the tests that were skipped and why, from the file that 'ctest --output-junit' wrote."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

EXPECTED_SKIPS = "test/expected_skips.txt"
ROOT = Path(__file__).resolve().parent.parent
GTEST_REASON = re.compile(r": Skipped\n(.*)")


def read_expected_skips() -> dict[str, str]:
    """Maps each regular expression to the cause that the summary gives for it."""
    lines = (ROOT / EXPECTED_SKIPS).read_text(encoding="utf-8").splitlines()
    rules = (line.split(" => ") for line in lines if line and not line.startswith("#"))
    return {pattern.strip(): cause for pattern, cause in rules}


def reason_for(test: ElementTree.Element) -> str:
    printed = GTEST_REASON.search(test.findtext("system-out", ""))
    return printed[1] if printed and printed[1] else "no reason was given"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--strict", action="store_true", help=f"fail on a skip that {EXPECTED_SKIPS} does not list")
    options = parser.parse_args()

    expected = read_expected_skips()
    tests = list(ElementTree.parse(options.results).iter("testcase"))
    skipped = [test for test in tests if test.get("status") in ("notrun", "disabled")]
    causes: Counter[str] = Counter()
    unexpected = []
    for test in skipped:
        line = f"{test.get('name')}: {reason_for(test)}"
        cause = next((cause for pattern, cause in expected.items() if re.search(pattern, line)), None)
        if cause is None:
            unexpected.append(line)
        causes[cause or f"unexpected: {reason_for(test)}"] += 1

    if options.strict:
        for line in unexpected:
            print(f"error: {EXPECTED_SKIPS} does not list this skip: {line}", file=sys.stderr)
    details = ", ".join(f"{count} ({cause})" for cause, count in causes.most_common())
    print(f"Skipped {len(skipped)} of {len(tests)} tests{': ' if details else ''}{details}")
    sys.exit(1 if options.strict and unexpected else 0)


if __name__ == "__main__":
    main()
