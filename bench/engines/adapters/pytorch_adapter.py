"""Runs a module that pytorch_module.cpp has written."""

from __future__ import annotations

import importlib.util
import math
import os
import runpy
from typing import Any

import numpy as np
import torch
from devices import cuda_device, device_index
from job import Array, Job, Unavailable
from pytorch_layers import Recurrent, channels_last
from torch._dynamo.utils import counters
from torch._inductor import config as inductor

HALVES = {"f16": torch.float16, "bf16": torch.bfloat16}
RUNS_TO_CAPTURE = 3  # a CUDA graph is warmed, recorded, and only then replayed


def open_gpu(name: str) -> torch.device:
    if not torch.backends.cuda.is_built() or torch.version.hip:
        remedy = "name a Python with a CUDA build in RIDGE_PYTHON_PYTORCH"
        raise Unavailable(f"this build of PyTorch has no CUDA; {remedy}")
    index, count = device_index(name), torch.cuda.device_count()
    if not torch.cuda.is_available():
        raise Unavailable("no CUDA device: PyTorch finds no NVIDIA driver, or no GPU")
    if index >= count:
        raise Unavailable(f"no CUDA device {index}: the last is {count - 1}")
    if not torch.backends.cudnn.is_available():
        raise Unavailable("this build of PyTorch has no cuDNN")
    torch.cuda.set_device(index)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return torch.device("cuda", index)


def has_arithmetic(device: torch.device, precision: str) -> bool:
    """Where 16 bits would be emulated, they are many times slower than f32."""
    if device.type == "cuda":
        return precision == "f16" or torch.cuda.get_device_capability(device) >= (8, 0)
    mkldnn = torch.ops.mkldnn
    return bool(mkldnn._is_mkldnn_fp16_supported() if precision == "f16" else mkldnn._is_mkldnn_bf16_supported())


def load_module(job: Job) -> torch.nn.Module:
    with open(job.weights, "rb") as weights:

        def read(offset: int, shape: list[int], element: torch.dtype) -> torch.Tensor:
            stored = torch.empty(math.prod(shape), dtype=element)
            weights.seek(offset)
            weights.readinto(stored.view(torch.uint8).numpy())
            return stored.view(shape)

        return runpy.run_path(job.model)["Model"](read).eval().requires_grad_(False)


class Network:
    def __init__(self, job: Job) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = job.program_cache
        torch.set_num_threads(job.threads)
        self._place = open_gpu(job.device) if job.device else torch.device("cpu")
        model = load_module(job).to(self._place)
        self._prefers_channels_last = model.has_convolutions
        self.set_inputs(job.inputs)

        # The worker does nothing else, so these modes are never left, and cost a run nothing.
        self._modes: list[Any] = [torch.inference_mode()]
        narrows = job.precision in HALVES and has_arithmetic(self._place, job.precision)
        if narrows:
            self._modes.append(torch.autocast(self._place.type, HALVES[job.precision]))
        for mode in self._modes:
            mode.__enter__()

        settings = self._compile(model)
        if self._prefers_channels_last:
            settings.append("channels_last")
        if narrows:
            settings.append(f"autocast to {job.precision}")
        elif job.precision in HALVES:
            settings.append(f"f32 arithmetic, since this processor has no {job.precision}")
        if job.device:
            self.device = cuda_device(self._place.index)
            settings.append(f"cuDNN {torch.backends.cudnn.version()} with its fastest algorithms, cuBLAS, TF32 off")
        self.settings = ", ".join(settings)

    def _compile(self, model: torch.nn.Module) -> list[str]:
        """Compiling waits for the first call, so that is made here, as a part of loading. Returns the settings."""
        on_gpu = self._place.type == "cuda"
        if on_gpu and importlib.util.find_spec("triton") is None:
            self._forward = model
            self.run()
            return ["eager, since torch.compile needs Triton on a GPU"]
        inductor.freezing = True
        # The compiler leaves a recurrent layer to oneDNN or cuDNN. Any other gap in its graph is an error.
        is_one_graph = not any(isinstance(layer, Recurrent) for layer in model.modules())
        # Either of these takes Python out from between the kernels.
        options = {"triton.cudagraphs": True} if on_gpu else {"cpp_wrapper": True}
        self._forward = torch.compile(model, fullgraph=is_one_graph, dynamic=False, options=options)
        for _ in range(RUNS_TO_CAPTURE if on_gpu else 1):
            self.run()
        events = counters["inductor"]
        settings = ["torch.compile" + (" from its cache" if not events["fxgraph_cache_miss"] and events["fxgraph_cache_hit"] else ""), "frozen weights"]
        if on_gpu:
            return [*settings, "no CUDA graph" if events["cudagraph_skips"] else "a CUDA graph"]
        return [*settings, "C++ wrapper"]

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        # A tensor that differs from the first in being made in inference mode would start the compiler again.
        with torch.inference_mode():
            tensors = [torch.from_numpy(np.array(x)).clone() for x in inputs.values()]
            self._inputs = [channels_last(x) for x in tensors] if self._prefers_channels_last else tensors
            if self._place.type == "cuda":
                self._inputs = [x.pin_memory() for x in self._inputs]

    def run(self) -> None:
        if self._place.type == "cpu":
            self._outputs = self._forward(*self._inputs)
            return
        made = self._forward(*(x.to(self._place, non_blocking=True) for x in self._inputs))
        self._outputs = [y.to("cpu", non_blocking=True) for y in made]
        torch.cuda.synchronize()

    def outputs(self) -> list[Array]:
        return [(y.float() if y.is_floating_point() else y).numpy() for y in self._outputs]
