import platform

import ncnn
import numpy as np
from job import ANY_SHAPE, Array, Input, Job, Ports, as_port_type

STORAGE = {
    "f32": "f32 storage",
    "f16": "f16 weights in some layers, f32 tensors and arithmetic"
    if platform.machine() == "x86_64"
    else "f16 storage, and f16 arithmetic if the CPU has it",
    "bf16": "bf16 storage, and bf16 arithmetic if the CPU has it",
    "int8": "int8 without zero points",
}


def token_blobs(net: ncnn.Net) -> set[str]:
    """The blobs that an embedding reads as int32."""
    blobs: set[int] = set()
    for layer in reversed(net.layers()):
        if layer.type == "Embed" or (layer.type in {"Split", "Reshape"} and blobs.intersection(layer.tops)):
            blobs.add(layer.bottoms[0])
    return {net.blobs()[i].name for i in blobs}


def describe(model: str, _weights: str) -> Ports:
    net = ncnn.Net()
    if net.load_param(model) != 0:
        raise ValueError("it has a layer that this build does not read")
    tokens = token_blobs(net)
    inputs = [Input(name, "i32" if name in tokens else "f32", ANY_SHAPE) for name in net.input_names()]
    return Ports(inputs, list(net.output_names()))


class Network:
    def __init__(self, job: Job) -> None:
        self._net = ncnn.Net()
        options = self._net.opt
        options.num_threads = job.threads
        options.use_vulkan_compute = False
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = job.precision == "f16"
        options.use_bf16_packed = options.use_bf16_storage = job.precision == "bf16"
        # As in ncnn's own benchmark, pools keep the memory of one run for the next.
        self._pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        for pool in self._pools:
            pool.set_size_compare_ratio(0)
        options.blob_allocator, options.workspace_allocator = self._pools
        ncnn.set_omp_dynamic(0)
        ncnn.set_omp_num_threads(job.threads)
        if self._net.load_param(job.model) != 0 or self._net.load_model(job.weights) != 0:
            raise ValueError("it has a layer or weights that this build does not read")

        tokens = token_blobs(self._net)
        inputs = {
            name: as_port_type(name, x, np.int32 if name in tokens else np.float32) for name, x in job.inputs.items()
        }
        self._output_count = len(job.outputs)
        self._items = [
            (
                [(name, ncnn.Mat(x[item] if len(x) == job.batch else x).clone()) for name, x in inputs.items()],
                [(name, ncnn.Mat()) for name in job.outputs],
            )
            for item in range(job.batch)
        ]
        self.settings = f"{STORAGE[job.precision]}, packed layout, Winograd and GEMM allowed"

    def run(self) -> None:
        for inputs, outputs in self._items:
            extractor = self._net.create_extractor()
            for name, blob in inputs:
                extractor.input(name, blob)
            # Given a Mat, it shares the output's memory. The overload that returns one makes a copy.
            for name, blob in outputs:
                blob.release()
                if extractor.extract(name, blob) != 0:
                    raise ValueError("a layer failed")

    def outputs(self) -> list[Array]:
        return [np.stack([np.array(made[i][1]) for _, made in self._items]) for i in range(self._output_count)]

    def __del__(self) -> None:
        self._items = []  # the outputs go back to a pool, which must still be there
