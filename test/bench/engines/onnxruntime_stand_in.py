"""Stands in for a GPU build of onnxruntime. It computes a ReLU whatever the model, and goes wrong as FAULT says."""

import json
import os
from pathlib import Path
from typing import Any
from unittest.mock import Mock

import numpy as np

__version__ = "9.8.7"
FAULT = os.environ.get("FAULT", "")
CPU, CUDA, TENSORRT = (name + "ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))
STRAY_NODES = {"layer": ("Resize", CPU, [3, 8, 8]), "shapes": ("Concat", CPU, [4]), "declined": ("Conv", CUDA, [3, 8])}
SessionOptions = GraphOptimizationLevel = disable_telemetry_events = Mock()


def get_available_providers() -> list[str]:
    return [TENSORRT, CUDA, CPU]


class OrtValue:
    def __init__(self, x: Any) -> None:
        self.values = np.zeros_like(x)

    @staticmethod
    def ortvalue_from_numpy(x: Any, _device: str, _index: int) -> "OrtValue":
        return OrtValue(x)

    def update_inplace(self, x: Any) -> None:
        self.values = x.copy()

    def numpy(self) -> Any:
        return self.values


class InferenceSession:
    def __init__(self, model: str, options: Any, providers: list[tuple[str, Any]], enable_fallback: bool) -> None:
        assert not enable_fallback
        assert dict(providers)[CUDA]["use_tf32"] == 0 and os.environ["NVIDIA_TF32_OVERRIDE"] == "0"
        if FAULT == "shapes" and providers[0][1]["enable_cuda_graph"]:
            raise RuntimeError("some nodes are on the CPU")
        self.providers = [CPU] if FAULT == "session" else [name for name, _ in providers]
        self.profile = Path(options.profile_file_prefix)
        self.disable_fallback = self.io_binding = Mock()

    def get_providers(self) -> list[str]:
        return self.providers

    def get_inputs(self) -> list[Mock]:
        port = Mock(type="tensor(float)")
        port.name = "input"
        return [port]

    def run(self, _names: list[str], inputs: dict[str, Any]) -> list[Any]:
        return [np.maximum(inputs["input"], 0)]

    def run_with_iobinding(self, binding: Mock) -> None:
        """The result is there only for a caller that waits."""
        x, y = binding.bind_ortvalue_input.call_args[0][1], binding.bind_ortvalue_output.call_args[0][1]
        binding.synchronize_outputs = lambda: y.update_inplace(np.maximum(x.values, 0))

    def end_profiling(self) -> Path:
        nodes = [("Relu", self.providers[0], [64]), *([STRAY_NODES[FAULT]] if FAULT in STRAY_NODES else [])]
        events = [
            {"name": "a_kernel_time", "args": {"op_name": op, "provider": by, "output_type_shape": [{"float": shape}]}}
            for op, by, shape in nodes
        ]
        self.profile.write_text(json.dumps(events))
        return self.profile
