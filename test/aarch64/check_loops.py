"""Checks the inner loops of the NEON microkernels in an aarch64 build, since times under emulation say nothing.

Each must keep its accumulators in registers, and llvm-mca must put it near the pace of its multiplications alone.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

# The Neoverse N1 is a Cortex-A76 for servers. LLVM models the A76 itself as the older A57.
CORE = "neoverse-n1"
LEAST_SHARE = 0.9

# The loop, its source in kernels/providers/simd, its function, and its multiplication.
# WordFormat 3 is quads, and 5 is f16_arithmetic.
LOOPS = [
    ("f32 GEMM, 6x4", "gemm/tile.cpp", r"multiply<6, 4, \S+::Whole>", "fmla"),
    ("f32 GEMM, 6x2", "gemm/tile.cpp", r"multiply<6, 2, \S+::Whole>", "fmla"),
    ("f32 Winograd, 6x2", "gemm/batched_gemm.cpp", r"multiply_in_tiles<6>", "fmla"),
    ("int8 GEMM, 6x2", "quantized/words.cpp", r"multiply<\(ridge::simd::WordFormat\)3, 6, 2>", "sdot"),
    ("f16 GEMM, 6x2", "quantized/words.cpp", r"multiply<\(ridge::simd::WordFormat\)5, 6, 2>", "fmla"),
]


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def busiest_loop(objects: Path, function: str, multiplication: str) -> list[str]:
    """Of the innermost loops, the one with the most multiplications. No branch inside it is taken."""
    listing = output_of("aarch64-linux-gnu-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", str(objects))
    body = next(part for part in listing.split("\n\n") if re.search(function, part.split("\n")[0]))
    loops = []
    run: dict[int, str] = {}
    for address, instruction in re.findall(r"^ *(\w+):\t(.*)$", body, re.MULTILINE):
        branch = re.match(r"(b|b\.\w+|cbn?z|tbn?z)\t(?:.*, )??(\w+) <", instruction)
        if branch is None:
            run[int(address, 16)] = instruction
            continue
        start = int(branch[2], 16)
        run[int(address, 16)] = "b.ne ."
        if branch[1] != "b" and start > int(address, 16):  # as past a prefetch
            continue
        if start in run:
            loops.append([text for place, text in run.items() if place >= start])
        run = {}
    return max(loops, key=lambda loop: sum(text.startswith(multiplication) for text in loop))


def cycles(loop: list[str]) -> float:
    report = output_of("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={CORE}", "-iterations=1000", given="\n".join(loop))
    return int(re.findall(r"Total Cycles: *(\d+)", report)[0]) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    objects = parser.parse_args().build / "kernels/CMakeFiles/ridge_kernels.dir/providers/simd"
    passed = True
    print("| Loop | Multiplications | Instructions | Spills | Cycles | Share of the peak |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, source, function, multiplication in LOOPS:
        loop = busiest_loop(objects / f"{source}.o", function, multiplication)
        multiplies = [text for text in loop if text.startswith(multiplication)]
        spills = sum("[sp" in text for text in loop)
        # Each multiplication gets an accumulator of its own, while they last, so that only the units set the pace.
        peak = cycles([re.sub(r"v\d+", f"v{16 + i % 16}", re.sub(r"v\d+", "v0", text), count=1)
                       for i, text in enumerate(multiplies)])
        share = peak / cycles(loop)
        print(f"| {name} | {len(multiplies)} | {len(loop)} | {spills} | {cycles(loop):.1f} | {share:.0%} |")
        passed = passed and spills == 0 and share >= LEAST_SHARE
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
