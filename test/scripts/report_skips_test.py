"""Tests scripts/report_skips.py on what ctest itself writes, for tests that only print GoogleTest's output."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/report_skips.py"


def report(skips: dict[str, str], *flags: str) -> subprocess.CompletedProcess[str]:
    """Reports on one test that passes, and on these, each of which skips with its message."""
    with tempfile.TemporaryDirectory() as folder:
        lines = ["add_test(Some.Passes true)"]
        for name, message in skips.items():
            output = f"[ RUN      ] {name}\nsome_test.cpp:7: Skipped\n{message}\n[  SKIPPED ] {name} (0 ms)"
            lines.append(f"add_test({name} echo [=[{output}]=])")
            lines.append(f"set_tests_properties({name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)")
        Path(folder, "CTestTestfile.cmake").write_text("\n".join(lines), encoding="utf-8")
        results = f"{folder}/results.xml"
        subprocess.run(["ctest", "--output-junit", results], cwd=folder, capture_output=True, check=True)
        return subprocess.run([sys.executable, "-B", str(SCRIPT), *flags, results], capture_output=True, text=True)


class ReportSkips(unittest.TestCase):
    def test_says_when_nothing_was_skipped(self) -> None:
        outcome = report({}, "--strict")
        self.assertEqual((outcome.returncode, outcome.stdout), (0, "Skipped 0 of 1 tests\n"))

    def test_counts_expected_skips_by_cause(self) -> None:
        skips = {
            "Installed/Frameworks.Run/tvm": "tvm is not installed; see ./run test-engines",
            "Corpus.One": 'there is no model corpus at "/a"',
            "Corpus.Two": 'there is no model corpus at "/a"',
        }
        outcome = report(skips, "--strict")
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        self.assertRegex(outcome.stdout, r"^Skipped 3 of 4 tests: 2 \(no model corpus.*\), 1 \(framework not.*\)\n$")

    def test_an_unexpected_skip_fails_only_when_strict(self) -> None:
        skips = {"Installed/Frameworks.Run/ncnn": "ncnn is not installed; see ./run test-engines", "Some.Silent": ""}
        lenient = report(skips)
        self.assertEqual(lenient.returncode, 0)
        self.assertIn("1 (unexpected: ncnn is not installed", lenient.stdout)
        strict = report(skips, "--strict")
        self.assertEqual(strict.returncode, 1)
        self.assertIn("Installed/Frameworks.Run/ncnn: ncnn is not installed", strict.stderr)
        self.assertIn("Some.Silent: no reason was given", strict.stderr)


if __name__ == "__main__":
    unittest.main()
