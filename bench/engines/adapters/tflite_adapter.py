from functools import cached_property
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from job import Array, Input, Job, LayerTime, Ports, as_port_type, type_name
from tflite_profiler import NoProfile, Profiler

Port = dict[str, Any]


def stored_values(port: Port, x: Array) -> Array:
    scale, zero_point = port["quantization"]
    if scale == 0 or np.dtype(port["dtype"]).kind == "f" or x.dtype.kind != "f":
        return x
    limits = np.iinfo(port["dtype"])
    quantized: Array = np.clip(np.rint(x / np.float32(scale)) + zero_point, limits.min, limits.max)
    return quantized


def real_values(port: Port, stored: Array) -> Array:
    scale, zero_point = port["quantization"]
    return stored if scale == 0 or stored.dtype.kind == "f" else (stored.astype(np.float32) - zero_point) * scale


def declared_shape(port: Port) -> list[int]:
    sizes = zip(port["shape_signature"], port["shape"])
    return [0 if (stated, size) == (-1, 1) else int(size) for stated, size in sizes]


def describe(model: str, _weights: str) -> Ports:
    interpreter = Interpreter(model_path=model)
    inputs = [
        Input(port["name"], type_name(port["dtype"]), declared_shape(port)) for port in interpreter.get_input_details()
    ]
    return Ports(inputs, [port["name"] for port in interpreter.get_output_details()])


class Network:
    def __init__(self, job: Job) -> None:
        # The XNNPACK delegate is applied by default.
        interpreter = Interpreter(model_path=job.model, num_threads=job.threads)
        inputs = {port["name"]: port for port in interpreter.get_input_details()}
        for name, x in job.inputs.items():
            if tuple(inputs[name]["shape"]) != x.shape:
                interpreter.resize_tensor_input(inputs[name]["index"], x.shape)
        interpreter.allocate_tensors()
        outputs = {port["name"]: port for port in interpreter.get_output_details()}
        self._outputs = [outputs[name] for name in job.outputs]
        self._inputs = inputs
        self._interpreter = interpreter
        self._job = job
        self.set_inputs(job.inputs)
        self.run = interpreter.invoke
        self.feed = interpreter.reset_all_variables  # a recurrent layer would go on from the last run's state
        self.settings = "XNNPACK delegate"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        for name, x in inputs.items():
            port = self._inputs[name]
            self._interpreter.set_tensor(port["index"], as_port_type(name, stored_values(port, x), port["dtype"]))

    @cached_property
    def _profiler(self) -> Profiler | None:
        inputs = [self._interpreter.get_tensor(port["index"]) for port in self._inputs.values()]
        try:
            return Profiler(self._job.model, self._job.threads, inputs)
        except NoProfile:
            return None

    def time_layers(self) -> list[LayerTime]:
        return self._profiler.time_layers() if self._profiler else []

    def outputs(self) -> list[Array]:
        return [real_values(port, self._interpreter.get_tensor(port["index"])) for port in self._outputs]
