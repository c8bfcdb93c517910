import json
import re
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime as ort
from job import Array, Input, Job, LayerTime, Ports, as_port_type, type_name

ONLY_FATAL = 4
ADDED_TO_NAMES = re.compile(r"^fused |(_nchwc)?_kernel_time$")
RUNS_OF_A_PROFILE = 9
NUMPY_NAMES = {"float": "float32", "double": "float64"}


def quiet_options() -> ort.SessionOptions:
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.log_severity_level = ONLY_FATAL  # an error is raised as well as logged
    return options


def element_of(port: ort.NodeArg) -> str:
    """NumPy's name for a tensor's type. Anything else keeps that of ONNX."""
    name: str = port.type.removeprefix("tensor(")[:-1] if port.type.startswith("tensor(") else port.type
    return NUMPY_NAMES.get(name, name)


def describe(model: str, _weights: str) -> Ports:
    options = quiet_options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = [
        Input(
            port.name,
            type_name(element_of(port)),
            [max(size, 0) if isinstance(size, int) else 0 for size in port.shape],
            [size if isinstance(size, str) else "" for size in port.shape],
        )
        for port in session.get_inputs()
    ]
    return Ports(inputs, [port.name for port in session.get_outputs()])


class Network:
    def __init__(self, job: Job, profile_prefix: str = "") -> None:
        # Symbolic dimensions stay open. With their sizes fixed no model ran faster, and BERT ran a tenth slower.
        options = quiet_options()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = job.threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        options.enable_profiling = bool(profile_prefix)
        options.profile_file_prefix = profile_prefix
        self._session = ort.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])
        self._binding = self._session.io_binding()
        self._job = job
        self.set_inputs(job.inputs)
        self._profiled_runs: list[list[LayerTime]] = []
        self.settings = "CPU provider, all graph optimisations"
        if job.precision == "f16":
            self.settings += ", f32 arithmetic wherever it has no f16 kernel"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        types = {port.name: element_of(port) for port in self._session.get_inputs()}
        # The binding does not copy its inputs.
        self._inputs = {name: as_port_type(name, x, types[name]) for name, x in inputs.items()}
        for name, x in self._inputs.items():
            self._binding.bind_cpu_input(name, x)

    def feed(self) -> None:
        # An output that stayed bound would be held to the shape in the file, which is often that of one example.
        for name in self._job.outputs:
            self._binding.bind_output(name)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> list[Any]:
        # Copying strings out of a binding crashes.
        if any(port.type == "tensor(string)" for port in self._session.get_outputs()):
            return list(self._session.run(self._job.outputs, self._inputs))
        return list(self._binding.copy_outputs_to_cpu())

    def time_layers(self) -> list[LayerTime]:
        self._profiled_runs = self._profiled_runs or self._profile()
        return self._profiled_runs.pop()

    def _profile(self) -> list[list[LayerTime]]:
        """A session gives its profile only once, as a file, so a copy of this one does several runs for it."""
        with tempfile.TemporaryDirectory() as folder:
            copy = Network(self._job, f"{folder}/profile")
            for _ in range(1 + RUNS_OF_A_PROFILE):
                copy.feed()
                copy.run()
            events = json.loads(Path(copy._session.end_profiling()).read_bytes())
        times = [
            LayerTime(ADDED_TO_NAMES.sub("", event["name"]), event["args"]["op_name"], "", event["dur"] * 1e-6)
            for event in events
            if event["name"].endswith("_kernel_time")
        ]
        count = len(times) // (1 + RUNS_OF_A_PROFILE)
        return [times[run * count : (run + 1) * count] for run in range(1, 1 + RUNS_OF_A_PROFILE)]
