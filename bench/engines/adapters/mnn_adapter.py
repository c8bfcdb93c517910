"""MNN.tools is never imported: it installs a logging client with pip, and reports usage to its makers."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from job import Array, Job, as_port_type

# MNN prints remarks as it loads, and its errors only ever go there too.
PRINTED = os.memfd_create("printed")
os.dup2(PRINTED, sys.stdout.fileno())

from MNN import expr, nn  # noqa: E402

# The native converter, which is all that the command mnnconvert needs. The prctl ends it when its parent ends.
CONVERTER = "import _tools, ctypes, sys; ctypes.CDLL(None).prctl(1, 9); _tools.mnnconvert(sys.argv)"
WINOGRAD_MEMORY_LEVEL = 3  # a hint, which is 3 for any tile, 1 for the smallest, and 0 for none
TYPES = [(expr.float, np.float32), (expr.int, np.int32), (expr.uint8, np.uint8), (expr.int8, np.int8)]


def last_printed_line() -> str:
    ctypes.CDLL(None).fflush(None)
    return Path(f"/proc/self/fd/{PRINTED}").read_text(errors="replace").strip().rpartition("\n")[2]


def convert(job: Job, folder: Path) -> Path:
    """The converter has a process of its own, since its memory is not the network's."""
    source, converted = Path(job.model).absolute(), folder / "model.mnn"
    with source.open("rb") as file:
        framework = "TFLITE" if file.read(8)[4:] == b"TFL3" else "ONNX"
    files = ["-f", framework, "--modelFile", str(source), "--MNNModel", str(converted)]
    options = ["--optimizePrefer=2", f"--useGeluApproximation={int(not job.accurate)}"]
    command = [sys.executable, "-I", "-B", "-c", CONVERTER, *files, *options]
    ended = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False)
    if ended.returncode < 0:
        raise ValueError("its converter crashed")
    if not converted.exists():
        raise ValueError(ended.stderr + ended.stdout.rpartition("target version")[2].partition("\n")[2])
    return converted


def variable(name: str, x: Array, port: expr.Var) -> expr.Var:
    element = next(known for own, known in TYPES if own == port.dtype)
    return expr.const(as_port_type(name, x, element), x.shape, port.data_format, port.dtype)


class Network:
    def __init__(self, job: Job) -> None:
        self._runtime = nn.create_runtime_manager(({"backend": "CPU", "numThread": job.threads, "precision": "high"},))
        if job.accurate:
            self._runtime.set_hint(WINOGRAD_MEMORY_LEVEL, 1)
        self._module = nn.load_module_from_file(
            job.model, list(job.inputs), job.outputs, runtime_manager=self._runtime, shape_mutable=False
        )
        self.set_inputs(job.inputs)
        self._outputs: list[expr.Var] = []
        mode = "Winograd allowed"
        if job.accurate:
            mode = "small Winograd tiles and erf kept, since its fastest settings fail the accuracy check"
        self.settings = f"Module API, high precision, {mode}"
        if "avx512f" in Path("/proc/cpuinfo").read_text().split():
            self.settings += "; AVX2 only, since its wheel is built without AVX-512"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        ports = self._module.get_info()["inputs"]
        self._inputs = [variable(name, x, port) for (name, x), port in zip(inputs.items(), ports, strict=True)]

    def run(self) -> None:
        self._outputs.clear()
        self._outputs = self._module.onForward(self._inputs)

    def outputs(self) -> list[Array]:
        if not self._outputs:
            raise ValueError(last_printed_line())
        return [output.read() for output in self._outputs]
