from __future__ import annotations

import os
import platform
import sys
import time

import ncnn
import numpy as np
from devices import Device, device_index, is_heavy, layers_text
from job import ANY_SHAPE, Array, Input, Job, LayerTime, Ports, Unavailable, as_port_type

AS_IT_LIES = 1  # a blob is extracted without unpacking it or converting it to f32
STORAGE = {
    "f32": "f32 storage",
    "f16": "f16 weights in some layers, f32 tensors and arithmetic"
    if platform.machine() == "x86_64"
    else "f16 storage, and f16 arithmetic if the CPU has it",
    "bf16": "bf16 storage, and bf16 arithmetic if the CPU has it",
    "int8": "int8 without zero points",
}
VULKAN_CPU = 3  # the type of a device such as lavapipe


def find_vulkan_device(name: str) -> tuple[int, Device]:
    if not hasattr(ncnn, "get_gpu_count"):
        raise Unavailable("this build of ncnn has no Vulkan")
    count = ncnn.get_gpu_count()
    if count == 0:
        raise Unavailable("no Vulkan device: ncnn finds no Vulkan loader, or no driver with a device")
    os.ftruncate(sys.stderr.fileno(), 0)  # its list of the devices' features would pass for the cause of a refusal
    index = device_index(name, ncnn.get_default_gpu_index())  # it prefers a discrete GPU, and then an integrated one
    if index >= count:
        raise Unavailable(f"no Vulkan device {index}: the last is {count - 1}")
    info = ncnn.get_gpu_info(index)
    kind = "cpu" if info.type() == VULKAN_CPU else "gpu"
    if name == "gpu" and kind != "gpu":
        raise Unavailable(f"no Vulkan GPU: {info.device_name()} is a CPU device, which --device=vulkan takes")
    return index, Device("vulkan", info.device_name(), kind, str(info.driver_version()))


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
        options.use_vulkan_compute = bool(job.device)
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = job.precision == "f16"
        options.use_bf16_packed = options.use_bf16_storage = job.precision == "bf16"
        # As in ncnn's own benchmark, pools keep the memory of one run for the next.
        self._pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        for pool in self._pools:
            pool.set_size_compare_ratio(0)
        options.blob_allocator, options.workspace_allocator = self._pools
        if job.device:
            index, self.device = find_vulkan_device(job.device)
            self._net.set_vulkan_device(index)
        ncnn.set_omp_dynamic(0)
        ncnn.set_omp_num_threads(job.threads)
        if self._net.load_param(job.model) != 0 or self._net.load_model(job.weights) != 0:
            raise ValueError("it has a layer or weights that this build does not read")

        self._job = job
        self._tokens = token_blobs(self._net)
        self.set_inputs(job.inputs)
        storage = self._vulkan_settings() if job.device else STORAGE[job.precision]
        self.settings = f"{storage}, packed layout, Winograd and GEMM allowed"

    def _vulkan_settings(self) -> str:
        """As it loads, ncnn silently switches off what the device lacks, and leaves layers to the CPU."""
        options, precision = self._net.opt, self._job.precision
        if not options.use_vulkan_compute:
            raise Unavailable(f"ncnn cannot use the Vulkan device {self.device.name}, and fell back to the CPU")
        layers = self._needed_layers()
        on_cpu = [layer.type for layer in layers if not layer.support_vulkan]
        if len(on_cpu) == len(layers) or any(map(is_heavy, on_cpu)):
            raise Unavailable(f"ncnn fell back to the CPU for {layers_text(on_cpu)}")
        has_storage = {
            "f16": options.use_fp16_packed or options.use_fp16_storage,
            "bf16": options.use_bf16_packed or options.use_bf16_storage,
        }
        if not has_storage.get(precision, True):
            raise Unavailable(f"the Vulkan device {self.device.name} has no {precision}")
        arithmetic = "f16" if options.use_fp16_arithmetic else "f32"
        storage = STORAGE["int8"] if precision == "int8" else f"{precision} storage, {arithmetic} arithmetic"
        return f"{layers_text(on_cpu) if on_cpu else 'no layer'} on the host, {storage}"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        typed = {
            name: as_port_type(name, x, np.int32 if name in self._tokens else np.float32) for name, x in inputs.items()
        }
        batch = self._job.batch
        self._items = [
            (
                [(name, ncnn.Mat(x[item] if len(x) == batch else x).clone()) for name, x in typed.items()],
                [(name, ncnn.Mat()) for name in self._job.outputs],
            )
            for item in range(batch)
        ]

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
        return [np.stack([np.array(made[i][1]) for _, made in self._items]) for i in range(len(self._job.outputs))]

    def time_layers(self) -> list[LayerTime]:
        """An extractor runs only the layers that a blob still needs, so asking for each blob in turn times them."""
        if self._job.device:  # each blob would be fetched from the device, which takes longer than most layers
            return []
        layers = self._needed_layers()
        times = [LayerTime(layer.name, layer.type, "", 0) for layer in layers]
        blobs = [layer.tops[0] for layer in layers]
        blob = ncnn.Mat()
        for inputs, _ in self._items:
            extractor = self._net.create_extractor()
            for name, x in inputs:
                extractor.input(name, x)
            for timed, index in zip(times, blobs):
                start = time.perf_counter()
                extractor.extract(index, blob, AS_IT_LIES)
                timed.seconds += time.perf_counter() - start
                blob.release()  # or the next layer could not work in place
        return times

    def _needed_layers(self) -> list[ncnn.Layer]:
        wanted = {i for i, blob in enumerate(self._net.blobs()) if blob.name in self._job.outputs}
        needed = []
        for layer in reversed(self._net.layers()):
            if wanted.intersection(layer.tops) and layer.type != "Input":
                wanted.update(layer.bottoms)
                needed.append(layer)
        return needed[::-1]

    def __del__(self) -> None:
        self._items = []  # the outputs go back to a pool, which must still be there
