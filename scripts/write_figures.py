"""Rewrites the figures in the docs from the reports in results/.

In a page, what lies between <!-- figures: NAME --> and <!-- end --> is the text of the function NAME here.
"""

import argparse
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from reports import RESULTS, Row, by_subject, host_of, load, names_starting, other_cpus, rows_of, token_rates

PAGES = "README.md", "docs/performance.md", "docs/guides/gate.md"
BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
PEERS = "ncnn", "tflite", "onnxruntime", "openvino", "mnn", "onednn", "xnnpack"
PASSAGES = "prompt:512", "generate:128"

Engines = dict[str, Row]
Speedup = tuple[float, float]  # by median, and by fastest run
WRITERS: dict[str, Callable[[], list[str]]] = {}


def block(writer: Callable[[], list[str]]) -> Callable[[], list[str]]:
    WRITERS[writer.__name__] = writer
    return writer


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False, break_long_words=False)


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    body = list(lines)
    rule = ["---:" if any(line[i][:1].isdigit() for line in body) else "---" for i in range(len(header))]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body))


def digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def times(row: Row) -> str:
    return f"{digits(row.median())} ({digits(row.fastest())})"


def elsewhere(report: str) -> str:
    """Names the machine, where it is not the usual one."""
    return "" if host_of(report) == host_of("networks") else f", on an {host_of(report)}"


def source(report: str) -> str:
    repetitions = len(rows_of(report)[0].runs)
    return f"{repetitions} repetition{'s' * (repetitions > 1)}, from `{report}.json`{elsewhere(report)}"


def timed(engines: Engines, names: Sequence[str]) -> list[Row]:
    return [row for name, row in engines.items() if name in names and not row.error()]


def fastest_of(engines: Engines, names: Sequence[str]) -> str:
    row = min(timed(engines, names), key=Row.median)
    return f"{row.engine}, {digits(row.median())}"


def speedup_over(rivals: Sequence[Row], own: Row) -> Speedup:
    return min(map(Row.median, rivals)) / own.median(), min(map(Row.fastest, rivals)) / own.fastest()


def speedup(engines: Engines, own: str, rivals: Sequence[str] = PEERS) -> Speedup:
    return speedup_over(timed(engines, rivals), engines[own])


def mean(speedups: Iterable[Speedup]) -> Speedup:
    medians, fastest = zip(*speedups)
    return geometric_mean(medians), geometric_mean(fastest)


def mean_speedup(report: str, own: str) -> Speedup:
    return mean(speedup(engines, own) for engines in by_subject(report).values())


def ratios(pair: Speedup) -> str:
    return f"{pair[0]:.2f} ({pair[1]:.2f})"


def against_peers(introduction: str, own: str, *reports: str) -> list[str]:
    networks = by_subject(*reports)
    speedups = {name: speedup(engines, own) for name, engines in networks.items()}
    overall = ratios(mean(speedups.values()))
    lines = (
        [name, digits(engines[own].median()), fastest_of(engines, PEERS), ratios(speedups[name])]
        for name, engines in networks.items()
    )
    return [
        paragraph(f"{introduction}, {source(reports[0])}. The speed-up of `{own}` is {overall}."),
        table(["Network", own, "Fastest peer", "Speed-up"], lines),
    ]


def overall_and_worst(*reports: str, precision: str = "f32") -> tuple[float, float, str]:
    networks = by_subject(*reports, precision=precision)
    speedups = {name: speedup(engines, "simd")[0] for name, engines in networks.items()}
    worst = min(speedups, key=lambda name: speedups[name])
    return geometric_mean(speedups.values()), speedups[worst], worst


def language_speedups(report: str, threads: int) -> list[float]:
    models = token_rates(report, threads).values()
    return [geometric_mean(model[kind]["simd"] / model[kind]["llamacpp"] for model in models) for kind in PASSAGES]


@block
def headline() -> list[str]:
    def summary(cpu: str) -> str:
        overall, least, worst = overall_and_worst(f"{cpu}networks")
        return (
            f"On one core of an {host_of(f'{cpu}networks')}, the speed-up over that peer is {overall:.2f} as a "
            f"geometric mean, and {least:.2f} at worst, on {worst}."
        )

    prompt, generation = language_speedups("language", 1)
    return [
        paragraph(
            "On each of nine common networks, Ridge's own kernels are timed against the fastest of ncnn, LiteRT, ONNX "
            f"Runtime, OpenVINO, MNN, oneDNN and XNNPACK. {' '.join(map(summary, ['', *other_cpus()]))} "
            f"On two small language models in three types{elsewhere('language')}, they read a prompt {prompt:.1f} times "
            f"as fast as llama.cpp, and generate {generation:.1f} times as fast. "
            "[Performance](docs/performance.md) has the figures."
        )
    ]


@block
def cpus() -> list[str]:
    races = {
        "The nine networks": ("f32", "networks"),
        "The four smallest on two threads": ("f32", "two_threads"),
        "The four smallest at batch 8": ("f32", "batch_8"),
        "The other convolutional graphs of ncnn's benchmark": ("f32", "other_networks", "fastestdet"),
        "Convolutional networks from today's exporters": ("f32", "convolutional_exports"),
        "The nine networks in int8": ("int8", "precisions"),
    }

    def cell(cpu: str, precision: str, *reports: str) -> str:
        overall, least, worst = overall_and_worst(*(cpu + report for report in reports), precision=precision)
        return f"{overall:.2f}; {least:.2f} on {worst}"

    every_cpu = ["", *other_cpus()]
    lines = ([title, *(cell(cpu, *race) for cpu in every_cpu)] for title, race in races.items())
    parts = [table(["Speed-up of simd; its worst", *(host_of(f"{cpu}networks") for cpu in every_cpu)], lines)]
    for cpu in other_cpus():
        parts += against_peers("The nine networks on one thread", "simd", f"{cpu}networks")
    return parts


@block
def machine() -> list[str]:
    context = load("networks")["context"]
    return [
        paragraph(
            f"Unless a table names another, the machine is a shared virtual one, with {context['num_cpus']} cores of "
            f"an {host_of('networks')}. A core's measured peak is {float(context['peak_gflops_1']):.0f} GFLOP/s, and "
            f"it reads memory at {float(context['memory_gbps_1']):.0f} GB/s."
        )
    ]


@block
def networks() -> list[str]:
    columns = "simd", "auto", *PEERS
    lines = (
        [name, *(times(engines[engine]) for engine in columns), ratios(speedup(engines, "simd"))]
        for name, engines in by_subject("networks").items()
    )
    return [
        paragraph(
            f"One thread, {source('networks')}. The speed-up of `simd` is {ratios(mean_speedup('networks', 'simd'))}, "
            f"and that of `auto` is {ratios(mean_speedup('networks', 'auto'))}."
        ),
        table(["Network", *columns, "Speed-up of simd"], lines),
        *against_peers("Two threads, untuned", "simd", "two_threads"),
        *against_peers("Batch 8 on one thread, untuned", "simd", "batch_8"),
        *against_peers(
            "The other graphs of ncnn's benchmark, untuned", "simd", "other_networks", "fastestdet", "transformer"
        ),
        *against_peers("Convolutional networks from today's exporters, untuned", "simd", "convolutional_exports"),
    ]


@block
def exports() -> list[str]:
    columns = "simd", "onnxruntime", "openvino", "tflite"
    parts = []
    for threads, report in (("One thread", "exports"), ("Two threads", "exports_two_threads")):
        networks = by_subject(report) | by_subject(report, precision="int8")
        lines = (
            [name, *(times(engines[engine]) for engine in columns), ratios(speedup(engines, "simd"))]
            for name, engines in networks.items()
        )
        transformers = (engines for name, engines in by_subject(report).items() if name != "lstm")
        overall = ratios(mean(speedup(engines, "simd") for engines in transformers))
        parts += [
            paragraph(f"{threads}, {source(report)}. On the f32 transformers, the speed-up of `simd` is {overall}."),
            table(["Network", *columns, "Speed-up"], lines),
        ]
    return parts


@block
def other_engines() -> list[str]:
    def cell(row: Row) -> str:
        if row.error().startswith("skipped"):
            return "refused"
        if row.error():
            return "time limit" if "--timeout" in row.error() else "failed"
        return digits(row.median())

    networks = by_subject("other_engines")
    columns = sorted(networks["squeezenet"], key=lambda engine: networks["squeezenet"][engine].median())
    lines = ([name, *(cell(engines[engine]) for engine in columns)] for name, engines in networks.items())
    return [paragraph(f"One thread, {source('other_engines')}."), table(["Network", *columns], lines)]


@block
def precisions() -> list[str]:
    f32, f16, int8 = (by_subject("precisions", precision=precision) for precision in ("f32", "f16", "int8"))
    header = ["Network", "f32", "f16", "int8", "Fastest peer in int8", "Speed-up"]
    lines = (
        [
            name,
            *(times(rows[name]["simd"]) for rows in (f32, f16, int8)),
            fastest_of(engines, PEERS),
            ratios(speedup(engines, "simd")),
            *(f"{rows[name]['simd'].median('precision_error'):.1e}" for rows in (f16, int8)),
        ]
        for name, engines in int8.items()
    )
    int8_gain = mean(speedup_over([f32[name]["simd"]], int8[name]["simd"]) for name in f32)
    int8_speedup = mean(speedup(engines, "simd") for engines in int8.values())
    f16_gain = speedup_over([f32["alexnet"]["simd"]], f16["alexnet"]["simd"])
    peak = float(load("precisions")["context"]["int8_peak_gflops_1"])
    return [
        paragraph(f"One thread, {source('precisions')}. The peak of int8 is {peak:.0f} GFLOP/s."),
        table([*header, "Error, f16", "Error, int8"], lines),
        paragraph(
            f"As geometric means, `simd`'s int8 is {ratios(int8_gain)} times as fast as its f32, and "
            f"{ratios(int8_speedup)} times as fast as the fastest peer's. On alexnet, its f16 is "
            f"{ratios(f16_gain)} times as fast as its f32."
        ),
    ]


@block
def compiled() -> list[str]:
    def line(row: Row) -> list[str]:
        size = f"{digits(row.median('binary_bytes') / 1e3)} KB" if "binary_bytes" in row.runs[0] else ""
        rounds = f"{digits(row.median())} ({digits(min(row.values('real_time')))})"
        return [f"`{row.engine.removeprefix('compiled_')}`", rounds, size]

    return [
        paragraph(f"One core, {source('compiled')}."),
        table(["Engine", "Time", "Binary"], map(line, rows_of("compiled"))),
    ]


@block
def roofline() -> list[str]:
    networks = by_subject("networks")
    both = "simd", "ncnn"

    def line(name: str) -> list[str]:
        total = load(f"profile_{name}")["engines"][0]["total"]
        return [
            name,
            f"{total['ceiling_percent']:.0f}%",
            f"{digits(total['winnable_ms'])} ms",
            *(f"{networks[name][engine].median('load_ms'):.0f} ms" for engine in both),
            *(f"{networks[name][engine].median('model_rss_mb'):.0f} MB" for engine in both),
        ]

    memory = (e["simd"].median("model_rss_mb") / e["ncnn"].median("model_rss_mb") for e in networks.values())
    header = ["Share of the roofline", "Left to win", "Load, simd", "Load, ncnn", "Memory, simd", "Memory, ncnn"]
    return [
        table(["Network", *header], map(line, networks)),
        f"As a geometric mean, `simd` needs {geometric_mean(memory):.2f} of the memory that `ncnn` does.",
    ]


@block
def optimisations() -> list[str]:
    fastest = {(row.without, row.subject): row.fastest() for row in rows_of("optimisations")}
    networks = sorted({network for _, network in fastest})
    lines = (
        [f"`{without}`", *(f"{fastest[without, name] / fastest['none', name]:.2f}" for name in networks)]
        for without in sorted({without for without, _ in fastest} - {"none"})
    )
    return [paragraph(f"One thread, {source('optimisations')}."), table(["Without", *networks], lines)]


def share_of_peak(row: Row) -> str:
    if row.error():
        return ""
    return f"{max(row.values('peak_percent')):.0f} ({row.median('peak_percent'):.0f})"


def compute_bound(report: str) -> dict[str, Engines]:
    """Leaves out pooling, norms and softmax, whose share of the peak says little."""
    return {
        name: engines
        for name, engines in by_subject(report).items()
        if "peak_percent" in engines["simd"].runs[0] and not name.startswith(("avg", "max"))
    }


@block
def kernels() -> list[str]:
    columns = "simd", "onednn", "eigen", "xnnpack"
    lines = (
        [f"`{name}`", engines["simd"].runs[0]["label"], *(share_of_peak(engines[engine]) for engine in columns)]
        for name, engines in compute_bound("kernels").items()
    )
    return [paragraph(f"One thread, {source('kernels')}."), table(["Problem", "Algorithm of simd", *columns], lines)]


@block
def layers() -> list[str]:
    def line(report: str) -> list[str]:
        speedups = [speedup(engines, "simd")[0] for engines in by_subject(report).values()]
        return [f"`{report}.json`", str(len(speedups)), f"{geometric_mean(speedups):.2f}", f"{min(speedups):.2f}"]

    reports = names_starting("layers_")
    return [
        paragraph(
            "This is `simd`'s speed-up over oneDNN on the distinct layers of each of benchdnn's lists, by medians"
            f"{elsewhere(reports[0])}:"
        ),
        table(["Report", "Layers", "Geometric mean", "Worst"], map(line, reports)),
    ]


def language_table(report: str, threads: int, title: str) -> list[str]:
    def cell(engines: dict[str, float]) -> str:
        return f"{digits(engines['simd'])}, {digits(engines['llamacpp'])}: {engines['simd'] / engines['llamacpp']:.2f}"

    prompt, generation = language_speedups(report, threads)
    speeds = token_rates(report, threads)
    lines = ([*model, *(cell(passages[kind]) for kind in PASSAGES)] for model, passages in speeds.items())
    return [
        paragraph(
            f"{title}, {source(report)}. The speed-up is {prompt:.2f} on a prompt, and {generation:.2f} in generation."
        ),
        table(["Model", "Type", *(f"`{kind}`" for kind in PASSAGES)], lines),
    ]


@block
def language() -> list[str]:
    models = load("language_accuracy")
    trained = {name: figures for name, figures in models.items() if "divergence" in figures}
    lines = (
        [name, kind, *(f"{value:.4f}" for value in engines.values())]
        for name, figures in trained.items()
        for kind, engines in figures["divergence"].items()
    )
    return [
        *language_table("language", 1, "One thread"),
        *language_table("language", 2, "Two threads"),
        *language_table("language_depth", 1, "One thread, after 2048 tokens"),
        paragraph(
            f"In f32, the logits of these two and of {len(models) - len(trained)} small random models are within "
            f"{max(figures['error'] for figures in models.values()):.0e} of Transformers'. This is the mean "
            "Kullback-Leibler divergence from those, over 512 tokens of English, from `language_accuracy.json`:"
        ),
        table(["Model", "Type", "simd", "llamacpp", "llamacpp, on the file of `ridge quantize`"], lines),
    ]


@block
def opencl_networks() -> list[str]:
    f32, f16, int8 = (by_subject("opencl_networks", precision=precision) for precision in ("f32", "f16", "int8"))
    lines = (
        [
            name,
            times(engines["simd"]),
            *(times(rows[name]["opencl"]) for rows in (f32, f16, int8)),
            ratios(speedup(engines, "simd", ["opencl"])),
        ]
        for name, engines in f32.items()
    )
    return [
        paragraph(f"Networks in milliseconds, on one thread, {source('opencl_networks')}."),
        table(["Network", "simd", "opencl", "opencl, f16", "opencl, int8", "opencl over simd, f32"], lines),
    ]


@block
def opencl() -> list[str]:
    problems = compute_bound("opencl_kernels")
    shared = (engines for engines in problems.values() if timed(engines, ["clblast"]))
    speedups = [speedup(engines, "opencl", ["clblast"])[0] for engines in shared]
    columns = "simd", "opencl", "clblast"
    squares = "m256n256k256", "m1024n1024k1024"
    empty, full = (rows_of(f"opencl_start_{cache}")[0].runs[0] for cache in ("empty", "full"))
    return [
        paragraph(
            f"One thread, {source('opencl_kernels')}. `opencl` is {min(speedups):.0f} to {max(speedups):.0f} times "
            f"as fast as `clblast` on {len(speedups)} convolutions and GEMMs, which are resnet50's and these:"
        ),
        table(["Problem", *columns], ([f"`{p}`", *(share_of_peak(problems[p][e]) for e in columns)] for p in squares)),
        paragraph(
            f"A first start of mobilenet_v2 builds {empty['programs_built']:.0f} programs, and its `load_ms + "
            f"first_ms` is {digits((empty['load_ms'] + empty['first_ms']) / 1e3)} s. The next builds "
            f"{full['programs_built']:.0f}, and takes {digits(full['load_ms'] + full['first_ms'])} ms. PoCL's own "
            f"cache is off in both. They are from `opencl_start_*.json`{elsewhere('opencl_start_full')}."
        ),
    ]


@block
def gate() -> list[str]:
    same, busy, slowed = (load("gate")[case] for case in ("same", "busy", "slowed"))
    header = ["False alarms on an unchanged program", "The same, with a busy neighbour"]
    header += ["Finds a row slowed by 10%, and no other", "A trial takes"]
    lines = (
        [
            f"`{name}`",
            *(str(count) for count in (same[name]["false_alarms"], busy[name]["false_alarms"], slowed[name]["right"])),
            f"{same[name]['median_seconds']:.0f} s",
        ]
        for name in ("ridge ab", "ridge compare", "compare.py")
    )
    return [table(["Gate", *header], lines)]


def rewritten(match: re.Match[str]) -> str:
    return "".join((match[1], "\n", *(f"{part}\n\n" for part in WRITERS[match[2]]()), match[3]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    options = parser.parse_args()
    for name in PAGES:
        page = RESULTS.parent / name
        text = page.read_text(encoding="utf-8")
        fresh = BLOCK.sub(rewritten, text)
        if not options.check:
            page.write_text(fresh, encoding="utf-8")
        elif fresh != text:
            sys.exit(f"error: {name} does not match results/; run python3 scripts/write_figures.py")


if __name__ == "__main__":
    main()
