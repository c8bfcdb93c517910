import sys

# The package would otherwise import its converter, which reports each import to its makers.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
from job import ANY_SHAPE, Array, Input, Job, LayerTime, Ports, as_port_type, type_name  # noqa: E402


def has_f16_arithmetic(core: ov.Core) -> bool:
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f16"})
    return bool(core.get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.f16)


def has_f16_tensors(model: ov.Model) -> bool:
    return any(port.get_element_type() == ov.Type.f16 for layer in model.get_ops() for port in layer.outputs())


def declared_shape(shape: ov.PartialShape) -> list[int]:
    return [size.get_length() if size.is_static else 0 for size in shape] if shape.rank.is_static else ANY_SHAPE


def describe(model: str, _weights: str) -> Ports:
    read = ov.Core().read_model(model)
    inputs = [
        Input(port.any_name, type_name(port.element_type.to_dtype()), declared_shape(port.partial_shape))
        for port in read.inputs
    ]
    return Ports(inputs, [port.any_name for port in read.outputs])


class Network:
    def __init__(self, job: Job, profiles: bool = False) -> None:
        core = ov.Core()
        model = core.read_model(job.model)
        # Where the CPU has no f16, OpenVINO would take bf16 if it could, which is coarser than the file.
        arithmetic = "f16" if job.precision == "f16" and has_f16_arithmetic(core) else "f32"
        if job.precision == "f16" and arithmetic != "f16" and not has_f16_tensors(model):
            raise ValueError("it has no f16 on this CPU")
        if job.precision == "bf16":
            # Without the instructions it may imitate bf16, slowly.
            if "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
                raise ValueError("it has no bf16 on this CPU")
            arithmetic = "bf16"
        model.reshape({name: x.shape for name, x in job.inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": arithmetic,
            "INFERENCE_NUM_THREADS": job.threads,
            "ENABLE_HYPER_THREADING": True,  # the harness has chosen the CPUs
            "CPU_DENORMALS_OPTIMIZATION": True,
            "PERF_COUNT": profiles,
        }
        compiled = core.compile_model(model, "CPU", settings)
        if job.precision == "bf16" and compiled.get_property("INFERENCE_PRECISION_HINT") != ov.Type.bf16:
            raise ValueError("it would not run the model in bf16")
        self._request = compiled.create_infer_request()
        self.set_inputs(job.inputs)
        self._job = job
        self._profiled: Network | None = None
        used = compiled.get_property("INFERENCE_NUM_THREADS")
        self.settings = f"latency hint, {'int8' if job.precision == 'int8' else arithmetic} arithmetic"
        self.settings += "" if used == job.threads else f", only {used} threads used"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        for name, x in inputs.items():
            port = self._request.get_tensor(name).data
            port[...] = as_port_type(name, x, port.dtype)

    def run(self) -> None:
        self._request.infer(share_outputs=True)

    def outputs(self) -> list[Array]:
        return [self._request.get_tensor(name).data for name in self._job.outputs]

    def time_layers(self) -> list[LayerTime]:
        """A second copy of the network runs with profiling on. Each time is a mean over its runs so far."""
        self._profiled = self._profiled or Network(self._job, profiles=True)
        for _ in range(2):
            self._profiled.run()
        return [
            LayerTime(layer.node_name, layer.node_type, layer.exec_type, layer.real_time.total_seconds())
            for layer in self._profiled._request.profiling_info
            if layer.exec_type not in ("undef", "unknown_f32") or layer.real_time
        ]
