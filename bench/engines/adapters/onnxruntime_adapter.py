from __future__ import annotations

import json
import math
import re
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime as ort
from devices import cuda_device, device_index, is_heavy, layers_text
from job import Array, Input, Job, LayerTime, Ports, Unavailable, as_port_type, type_name

Provider = tuple[str, dict[str, Any]]  # with its options
Event = dict[str, Any]

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
ERRORS, ONLY_FATAL = 3, 4
LONGEST_SHAPE = 16  # as the paddings of eight axes are
RUNS_TO_CAPTURE = 3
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


def open_session(job: Job, providers: list[Provider], profile_folder: str = "") -> ort.InferenceSession:
    # Symbolic dimensions stay open. With their sizes fixed no model ran faster, and BERT ran a tenth slower.
    options = quiet_options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.enable_profiling = bool(profile_folder)
    options.profile_file_prefix = f"{profile_folder}/profile"
    if job.device:
        options.log_severity_level = ERRORS  # only the log says why a provider does not load
    # With its fallback, an error in loading or in any later run moves the session to the CPU.
    session = ort.InferenceSession(job.model, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    wanted = providers[0][0]
    if wanted not in session.get_providers():
        raise Unavailable(f"onnxruntime cannot start its {wanted}, and fell back to {session.get_providers()[0]}")
    return session


def kernel_events(session: ort.InferenceSession) -> list[Event]:
    """Ends a session's profile, after which it runs at full speed."""
    events = json.loads(Path(session.end_profiling()).read_bytes())
    return [event for event in events if event["name"].endswith("_kernel_time")]


def typed_inputs(session: ort.InferenceSession, inputs: dict[str, Array]) -> dict[str, Array]:
    types = {port.name: element_of(port) for port in session.get_inputs()}
    return {name: as_port_type(name, x, types[name]) for name, x in inputs.items()}


class CpuNetwork:
    def __init__(self, job: Job, profile_folder: str = "") -> None:
        self._session = open_session(job, [(CPU, {})], profile_folder)
        self._binding = self._session.io_binding()
        self._job = job
        self.set_inputs(job.inputs)
        self._profiled_runs: list[list[LayerTime]] = []
        self.settings = "CPU provider, all graph optimisations"
        if job.precision == "f16":
            self.settings += ", f32 arithmetic wherever it has no f16 kernel"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        # The binding does not copy its inputs.
        self._inputs = typed_inputs(self._session, inputs)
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
            copy = CpuNetwork(self._job, folder)
            for _ in range(1 + RUNS_OF_A_PROFILE):
                copy.feed()
                copy.run()
            events = kernel_events(copy._session)
        times = [
            LayerTime(ADDED_TO_NAMES.sub("", event["name"]), event["args"]["op_name"], "", event["dur"] * 1e-6)
            for event in events
        ]
        count = len(times) // (1 + RUNS_OF_A_PROFILE)
        return [times[run * count : (run + 1) * count] for run in range(1, 1 + RUNS_OF_A_PROFILE)]


def gpu_providers(job: Job, engine_folder: str, captures: bool = False) -> list[Provider]:
    """CUDA takes the nodes that TensorRT declines. With `captures`, the first provider replays a CUDA graph."""
    index = device_index(job.device)
    cuda = {"device_id": index, "use_tf32": 0, "cudnn_conv_algo_search": "EXHAUSTIVE"}
    if not job.device.startswith("tensorrt"):
        # Tensor cores want channels-last, and without TF32 they serve only f16.
        return [(CUDA, {**cuda, "prefer_nhwc": int(job.precision == "f16"), "enable_cuda_graph": int(captures)})]
    tensorrt = {
        "device_id": index,
        "trt_fp16_enable": job.precision == "f16",
        "trt_int8_enable": job.precision == "int8",
        "trt_cuda_graph_enable": captures,
        "trt_engine_cache_enable": True,  # so that a second session need not build it again
        "trt_engine_cache_path": engine_folder,
    }
    return [(TENSORRT, tensorrt), (CUDA, cuda)]


def is_shape_arithmetic(node: Event) -> bool:
    """ONNX Runtime keeps that on the CPU on purpose, since its results are needed there."""
    tensors = node.get("input_type_shape", []) + node.get("output_type_shape", [])
    sizes = [math.prod(shape) for tensor in tensors for shape in tensor.values()]
    return bool(sizes) and max(sizes) <= LONGEST_SHAPE and not is_heavy(node["op_name"])


def prove_placement(events: list[Event], wanted: str) -> list[Event]:
    """Returns the nodes of a profiled run that were left to other providers, unless they did real work there."""
    nodes = [event["args"] for event in events if not event["args"]["op_name"].startswith("Memcpy")]
    others = [node for node in nodes if node["provider"] != wanted]
    for provider in (CPU, CUDA):
        own = [node for node in others if node["provider"] == provider]
        working = [n for n in own if (not is_shape_arithmetic(n) if provider == CPU else is_heavy(n["op_name"]))]
        if working:
            raise Unavailable(f"onnxruntime fell back to {provider} for {layers_text([n['op_name'] for n in working])}")
    if len(others) == len(nodes):
        raise Unavailable(f"onnxruntime ran no layer on its {wanted}")
    return others


class CudaGraph:
    """Replays a session's kernels with one launch, for which its inputs and outputs must stay where they are."""

    def __init__(self, session: ort.InferenceSession, index: int, inputs: dict[str, Array], outputs: dict[str, Array]):
        self._session = session
        self._binding = session.io_binding()
        self._inputs = {name: ort.OrtValue.ortvalue_from_numpy(x, "cuda", index) for name, x in inputs.items()}
        self._outputs = {name: ort.OrtValue.ortvalue_from_numpy(y, "cuda", index) for name, y in outputs.items()}
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for name, value in self._outputs.items():
            self._binding.bind_ortvalue_output(name, value)
        for _ in range(RUNS_TO_CAPTURE):
            self.run(inputs)

    def run(self, inputs: dict[str, Array]) -> list[Any]:
        for name, x in inputs.items():
            self._inputs[name].update_inplace(x)
        self._binding.synchronize_inputs()
        self._session.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
        return [value.numpy() for value in self._outputs.values()]


class GpuNetwork:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._graph: CudaGraph | None = None
        with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
            providers = gpu_providers(job, folder)
            wanted = providers[0][0]
            self._require(wanted)
            self._session = open_session(job, providers, folder)
            self.set_inputs(job.inputs)
            self.run()
            others = prove_placement(kernel_events(self._session), wanted)
            self._capture(folder)
        self.device = cuda_device(device_index(job.device))
        self.settings = f"{wanted}, TF32 off, all graph optimisations, {'a' if self._graph else 'no'} CUDA graph"
        for provider, place in ((CUDA, "on CUDA"), (CPU, "on the host, for shapes")):
            if kinds := [node["op_name"] for node in others if node["provider"] == provider]:
                self.settings += f", {layers_text(kinds)} {place}"

    def _require(self, provider: str) -> None:
        if provider not in ort.get_available_providers():
            remedy = "name a Python that has onnxruntime-gpu in RIDGE_PYTHON_ONNXRUNTIME"
            raise Unavailable(f"this build of onnxruntime has no {provider}; {remedy}")
        if provider == CUDA and self._job.precision == "int8":
            raise Unavailable(f"the {CUDA} would only imitate int8 in real numbers; try --device=tensorrt")
        if hasattr(ort, "preload_dlls"):  # finds CUDA and cuDNN where pip has put them
            ort.preload_dlls()

    def _capture(self, folder: str) -> None:
        try:
            session = open_session(self._job, gpu_providers(self._job, folder, captures=True))
            outputs = dict(zip(self._job.outputs, self._outputs))
            self._graph = CudaGraph(session, device_index(self._job.device), self._inputs, outputs)
        except Exception as error:  # as for a network that needs the host in the middle of a run
            print(f"no CUDA graph: {error}", flush=True)
        else:
            self._session = session

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        self._inputs = typed_inputs(self._session, inputs)

    def run(self) -> None:
        # Either way the outputs arrive in the host's memory, so the device has finished.
        if self._graph:
            self._outputs = self._graph.run(self._inputs)
        else:
            self._outputs = self._session.run(self._job.outputs, self._inputs)

    def outputs(self) -> list[Any]:
        return self._outputs


def Network(job: Job) -> CpuNetwork | GpuNetwork:
    return GpuNetwork(job) if job.device else CpuNetwork(job)
