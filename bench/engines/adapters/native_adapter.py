"""Calls an adapter that is written in C++, through native.h."""

import os
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_float, c_int64, c_void_p

import numpy as np
from job import Array, Job, as_port_type

library: CDLL


class Input(Structure):
    _fields_ = (("name", c_char_p), ("values", c_void_p), ("sizes", POINTER(c_int64)), ("rank", c_int64))


class Values(Structure):
    _fields_ = (("first", POINTER(c_float)), ("count", c_int64))


def open_library(path: str) -> None:
    global library
    library = CDLL(path, os.RTLD_GLOBAL)  # MKL's parts look for each other there
    for function in ("load", "settings", "read_inputs", "run", "output"):
        getattr(library, f"ridge_{function}").restype = c_char_p


def as_input(name: str, x: Array) -> Input:
    return Input(name.encode(), x.ctypes.data, (c_int64 * x.ndim)(*x.shape), x.ndim)


def check(reason: bytes | None) -> None:
    if reason is not None:
        raise ValueError(reason.decode(errors="replace"))


class Network:
    def __init__(self, job: Job) -> None:
        self._job = job
        # The network keeps pointers to these.
        self._inputs = {name: as_port_type(name, x, np.float32) for name, x in job.inputs.items()}
        self._ports = inputs = (Input * len(job.inputs))(*(as_input(name, x) for name, x in self._inputs.items()))
        outputs = (c_char_p * len(job.outputs))(*(name.encode() for name in job.outputs))
        files = os.fsencode(job.model), os.fsencode(job.weights)
        check(library.ridge_load(*files, inputs, len(inputs), outputs, len(outputs), job.threads))
        self.settings = library.ridge_settings().decode()

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        for name, x in inputs.items():
            self._inputs[name][...] = as_port_type(name, x, np.float32)
        check(library.ridge_read_inputs())

    def run(self) -> None:
        check(library.ridge_run())

    def outputs(self) -> list[Array]:
        results = [Values() for _ in self._job.outputs]
        for index, values in enumerate(results):
            check(library.ridge_output(index, byref(values)))
        return [np.ctypeslib.as_array(values.first, (values.count,)) for values in results]
