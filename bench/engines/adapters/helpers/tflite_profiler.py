"""LiteRT's Python API has no profiler, so a copy of the network runs through the C API in the same wheel."""

from ctypes import CDLL, CFUNCTYPE, Structure, byref, c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p, memmove
from importlib.metadata import version
from os import fsencode
from pathlib import Path
from typing import Any

import ai_edge_litert
from job import Array, LayerTime

KNOWN_VERSION = "2.4."  # the C API changes from release to release
CPU = 1
WRITE = 1
OPERATOR, DELEGATED_OPERATOR = 2, 8
DELEGATE = b"TfLiteXNNPackDelegate"
FIRST = c_size_t(0)
TensorType = c_char * 256  # room for a LiteRtRankedTensorType, which is only passed on
KEEP_PAYLOAD = CFUNCTYPE(None, c_void_p)(lambda _: None)


class Event(Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start_us", c_uint64),
        ("elapsed_us", c_uint64),
        ("memory", c_size_t * 6),
        ("operator", c_uint64),
        ("subgraph", c_uint64),
        ("source", c_int),
    )


class NoProfile(Exception):
    pass


class Profiler:
    def __init__(self, model_file: str, threads: int, inputs: list[Array]) -> None:
        if not version("ai-edge-litert").startswith(KNOWN_VERSION):
            raise NoProfile
        self._library = CDLL(str(Path(ai_edge_litert.__file__).parent / "libLiteRt.so"))
        self._environment = self._make("CreateEnvironment", 0, None)
        model = self._make("CreateModelFromFile", self._environment, fsencode(model_file))
        options = self._make("CreateOptions")
        self._call("SetOptionsHardwareAccelerators", options, CPU)
        self._settings = {
            b"runtime_options_string": b"enable_profiling = true\n",
            b"cpu_options": b"num_threads = %d\n" % threads,
        }
        for name, text in self._settings.items():
            self._call("AddOpaqueOptions", options, self._make("CreateOpaqueOptions", name, text, KEEP_PAYLOAD))
        self._model = self._make("CreateCompiledModel", self._environment, model, options)
        signature = self._make("GetModelSignature", model, FIRST)
        self._inputs, self._outputs = (self._buffers(signature, side) for side in ("Input", "Output"))
        self._fill_inputs(inputs)
        self._profiler = self._make("CompiledModelGetProfiler", self._model)

    def time_layers(self) -> list[LayerTime]:
        """XNNPACK keeps no names, so its operators go by their numbers."""
        ports = c_size_t(len(self._inputs)), self._inputs, c_size_t(len(self._outputs)), self._outputs
        for _ in range(2):  # the first warms the caches
            self._call("ResetProfiler", self._profiler)
            self._call("StartProfiler", self._profiler)
            self._call("RunCompiledModel", self._model, FIRST, *ports)
        events = (Event * self._make("GetNumProfilerEvents", self._profiler, kind=c_int).value)()
        self._call("GetProfilerEvents", self._profiler, len(events), events)
        operators = [one for one in events if one.type in (OPERATOR, DELEGATED_OPERATOR) and one.tag != DELEGATE]
        layers = []
        for number, event in enumerate(operators):
            kind, _, details = event.tag.decode(errors="replace").partition(" (")
            layers.append(LayerTime(f"operator {number}", kind, details.partition(") ")[2], event.elapsed_us * 1e-6))
        return layers

    def _buffers(self, signature: c_void_p, side: str) -> Any:
        buffers = (c_void_p * self._make(f"GetNumSignature{side}s", signature, kind=c_size_t).value)()
        for i in range(len(buffers)):
            tensor = self._make(f"GetSignature{side}TensorByIndex", signature, c_size_t(i))
            tensor_type = self._make("GetRankedTensorType", tensor, kind=TensorType)
            needs = self._make(f"GetCompiledModel{side}BufferRequirements", self._model, FIRST, c_size_t(i))
            buffers[i] = self._make("CreateManagedTensorBufferFromRequirements", self._environment, tensor_type, needs)
        return buffers

    def _fill_inputs(self, inputs: list[Array]) -> None:
        """The copy has the file's own sizes, so a resized model gets no profile."""
        buffers = [c_void_p(address) for address in self._inputs]
        sizes = [self._make("GetTensorBufferPackedSize", buffer, kind=c_size_t).value for buffer in buffers]
        if sizes != [x.nbytes for x in inputs]:
            raise NoProfile
        for buffer, x in zip(buffers, inputs):
            place = c_void_p()
            self._call("LockTensorBuffer", buffer, byref(place), WRITE)
            memmove(place, x.ctypes.data, x.nbytes)
            self._call("UnlockTensorBuffer", buffer)

    def _call(self, function: str, *arguments: Any) -> None:
        if getattr(self._library, f"LiteRt{function}")(*arguments) != 0:
            raise NoProfile

    def _make(self, function: str, *arguments: Any, kind: Any = c_void_p) -> Any:
        result = kind()
        self._call(function, *arguments, byref(result))
        return result
