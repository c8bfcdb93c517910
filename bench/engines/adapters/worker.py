"""The worker of every framework. It answers the requests of bench/worker/protocol.h with one adapter's network."""

import argparse
import ctypes
import dataclasses
import importlib.metadata
import json
import os
import platform
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # NumPy must not load before its threads are set
    from job import Array, Job, Network, Tuner

if sys.version_info < (3, 10):
    sys.exit(f"it is Python {platform.python_version()}, and Ridge needs 3.10 or later")

CHANNEL = 3
LONGEST_REASON = 300
MOST_AXES = 8

Message = dict[str, Any]


def flush_denormals() -> None:
    """Threads inherit this, so it comes before any library starts one."""
    # Where each fenv_t keeps the control register, and the bits that flush.
    word, bits = {"x86_64": (7, 0x8040), "aarch64": (0, 1 << 24)}[platform.machine()]
    libm = ctypes.CDLL("libm.so.6")
    environment = (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    environment[word] |= bits
    libm.fesetenv(environment)


def import_adapter(name: str, library: str, threads: int) -> ModuleType:
    # Libraries size their pools as they load. NumPy's own is never used.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    importlib.import_module("numpy")
    for pool in ("OPENBLAS", "OMP", "MKL", "TVM"):
        os.environ[f"{pool}_NUM_THREADS"] = str(threads)
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")
    os.environ["TVM_BIND_THREADS"] = "0"  # it would move its threads to CPUs that the harness has not chosen
    os.environ["LP_NUM_THREADS"] = str(threads)  # of lavapipe, a Vulkan device on the CPU
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # TensorRT has no other switch for it
    flush_denormals()
    adapter = importlib.import_module(f"{name}_adapter")
    if library:
        adapter.open_library(library)
    return adapter


def read_inputs(names: list[str], files: list[str]) -> dict[str, "Array"]:
    import numpy as np
    from job import aligned

    return {name: aligned(x, x.dtype) for name, x in zip(names, map(np.load, files))}


def job_of(request: Message) -> "Job":
    from job import Job, Passage

    inputs = read_inputs(request["input_names"], request["inputs"])
    keys = ["model", "weights", "batch", "threads", "precision", "accurate", "device", "program_cache"]
    keys += ["tuning_trials", "tuning_file"]
    passage = Passage(**request["passage"])
    return Job(inputs=inputs, outputs=request["tensors"], passage=passage, **{key: request[key] for key in keys})


@contextmanager
def readable_file(adapter: ModuleType, job: "Job") -> Iterator[str]:
    """The model, or for a framework that runs only a format of its own, what its converter makes of it."""
    if not hasattr(adapter, "convert"):
        yield job.model
        return
    # The harness removes this script's folder, even if it has had to kill the worker.
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        yield str(adapter.convert(job, Path(folder).absolute()))


def resident_bytes(key: str) -> int:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[key].split()[0]) * 1024


def one_line(error: BaseException) -> str:
    """The end of a long message is where frameworks put the cause."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= LONGEST_REASON else "..." + text[-LONGEST_REASON:]


class Server:
    """Its public methods are the protocol's commands."""

    def __init__(self, adapter: str, library: str) -> None:
        self._adapter = adapter
        self._library = library
        self._tuner: Tuner | None = None

    def describe(self, request: Message) -> Message:
        adapter = import_adapter(self._adapter, self._library, 1)
        self._engine = request["engine"]
        if not hasattr(adapter, "describe"):
            return {"unsupported": f"{self._engine} does not tell a file's inputs"}
        try:
            return dataclasses.asdict(adapter.describe(request["model"], request["weights"]))
        except Exception as error:
            return self._refusal(error)

    def tune(self, request: Message) -> Message:
        network = request["network"]
        adapter = import_adapter(self._adapter, self._library, network["threads"])
        self._engine = network["engine"]
        try:
            self._tuner = self._tuner or adapter.Tuner(job_of(network))
            trials = self._tuner.run_round()
        except ModuleNotFoundError as error:
            remedy = f"run 'ridge engines install {self._engine}'"
            return {"unsupported": f"{self._engine} is installed without {error.name}, which its tuner needs; {remedy}"}
        except OSError as error:
            return {"error": str(error)}
        except Exception as error:
            return self._refusal(error)
        return {"finished": True} if trials is None else {"trials": trials}

    def load(self, request: Message) -> Message:
        adapter = import_adapter(self._adapter, self._library, request["threads"])

        self._engine = request["engine"]
        idle = resident_bytes("VmRSS")
        job = job_of(request)
        self._input_names = request["input_names"]
        try:
            with readable_file(adapter, job) as model:
                start = time.perf_counter()
                self._network: Network = adapter.Network(dataclasses.replace(job, model=model))
                seconds = time.perf_counter() - start
        except Exception as error:
            return self._refusal(error)
        self._feed = getattr(self._network, "feed", lambda: None)
        reply = {"seconds": seconds, "algorithms": self._network.settings, "idle_resident_bytes": idle}
        if device := getattr(self._network, "device", None):
            reply.update(device=dataclasses.asdict(device), algorithms=f"{device}; {self._network.settings}")
        return reply

    def run(self, request: Message) -> Message:
        import numpy as np
        from job import as_numbers

        # Some frameworks look for their kernels only now.
        try:
            if request["inputs"]:
                self._network.set_inputs(read_inputs(self._input_names, request["inputs"]))
            (seconds,) = self._time_runs(1)
            outputs = [as_numbers(output) for output in self._network.outputs()]
        except Exception as error:
            return self._refusal(error)
        for path, output in zip(request["outputs"], outputs, strict=True):
            if output.size == 0:
                continue
            values = output.ravel() if output.ndim > MOST_AXES else output
            is_integral = output.dtype.kind in "iub"
            with open(path, "wb") as file:
                np.save(file, np.ascontiguousarray(values, dtype=None if is_integral else np.float32))
        return {"seconds": seconds}

    def repeat(self, request: Message) -> Message:
        os.getsid(0)
        self._time_runs(request["runs"])
        os.getsid(0)
        return {}

    def warm_up(self, request: Message) -> Message:
        self._time_runs(request["runs"])
        return {}

    def time(self, request: Message) -> Message:
        start = time.process_time()
        runs, period = request["runs"], request["period"]
        seconds = self._time_paced_runs(runs, request["start"], period) if period > 0 else self._time_runs(runs)
        cpu_seconds = time.process_time() - start
        return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_resident_bytes": resident_bytes("VmHWM")}

    def profile(self, request: Message) -> Message:
        time_layers = getattr(self._network, "time_layers", list)
        seconds, layer_seconds = [], []
        layers: list[Any] = []
        for _ in range(request["runs"]):
            layers = time_layers()
            layer_seconds.append([layer.seconds for layer in layers])
            # The layers may have been timed on a copy of the network, so an extra run first warms the caches again.
            seconds.append(self._time_runs(2 if layers else 1)[-1])
        described = [
            {"name": layer.name, "kind": layer.kind, "provider": self._engine, "algorithm": layer.algorithm}
            for layer in layers
        ]
        return {"seconds": seconds, "layers": described, "layer_seconds": layer_seconds}

    def _time_paced_runs(self, runs: int, start: float, period: float) -> list[float]:
        seconds = []
        for due in (start + run * period for run in range(runs)):
            self._feed()
            time.sleep(max(due - time.monotonic(), 0))
            self._network.run()
            seconds.append(time.monotonic() - due)
        return seconds

    def _time_runs(self, runs: int) -> list[float]:
        run, clock = self._network.run, time.perf_counter
        seconds = []
        for _ in range(runs):
            self._feed()
            start = clock()
            run()
            seconds.append(clock() - start)
        return seconds

    def _refusal(self, error: Exception) -> Message:
        from job import Unavailable

        if isinstance(error, Unavailable):
            return {"unsupported": one_line(error)}
        if isinstance(error, MemoryError):
            return {"error": "out of memory"}
        return {"unsupported": f"{self._engine} refuses the file: {one_line(error)}"}


def serve(server: Server) -> None:
    with socket.socket(fileno=CHANNEL).makefile("rw", encoding="utf-8") as channel:
        while line := channel.readline():
            request = json.loads(line)
            try:
                reply = getattr(server, request["command"])(request)
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {one_line(error)}"}
            print(json.dumps(reply), file=channel, flush=True)


def version_of(module: str) -> str:
    """Of a module that has been imported."""
    if version := getattr(sys.modules[module], "__version__", None):
        return str(version)
    packages = importlib.metadata.packages_distributions().get(module)
    return importlib.metadata.version(packages[0]) if packages else "unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapter")
    parser.add_argument("--library", default="", help="the compiled part of the adapter, if it has one")
    parser.add_argument("--only-import", action="store_true", help="show that the install works, and stop")
    parser.add_argument("--version-of", metavar="MODULE", help="the same, and print the version of this module")
    options = parser.parse_args()
    if options.only_import or options.version_of:
        import_adapter(options.adapter, options.library, 1)
        if options.version_of:
            print(f"\nridge: version {version_of(options.version_of)}")
    else:
        serve(Server(options.adapter, options.library))


if __name__ == "__main__":
    main()
