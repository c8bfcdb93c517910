"""What the adapters that run on a device share."""

import ctypes
import re
from dataclasses import dataclass

HEAVY_LAYER = re.compile("conv|gemm|matmul|innerproduct|attention|lstm|gru|rnn", re.IGNORECASE)


@dataclass
class Device:
    """As UsedDevice in protocol.h."""

    api: str
    name: str
    type: str
    driver: str

    def __str__(self) -> str:
        api = "CUDA" if self.api == "cuda" else self.api.capitalize()
        return f"{api} on {self.name}" + (", which is a CPU device" if self.type == "cpu" else "")


def device_index(name: str, default: int = 0) -> int:
    """The 1 of "cuda:1"."""
    return int(name.partition(":")[2] or default)


def cuda_device(index: int) -> Device:
    """A device that a framework is using, by the name that its driver gives it."""
    name, handle, version = ctypes.create_string_buffer(256), ctypes.c_int(), ctypes.c_int()
    try:
        driver = ctypes.CDLL("libcuda.so.1")
        failed = (
            driver.cuInit(0)
            or driver.cuDeviceGet(ctypes.byref(handle), index)
            or driver.cuDeviceGetName(name, len(name), handle)
            or driver.cuDriverGetVersion(ctypes.byref(version))
        )
    except OSError:
        failed = True
    if failed:
        return Device("cuda", f"device {index}", "gpu", "unknown")
    return Device("cuda", name.value.decode(), "gpu", f"CUDA {version.value // 1000}.{version.value % 1000 // 10}")


def is_heavy(kind: str) -> bool:
    """Whether a layer of this type multiplies matrices. A row is not the device's if one of those ran elsewhere."""
    return HEAVY_LAYER.search(kind) is not None


def layers_text(kinds: list[str]) -> str:
    """As in "3 layers (Embed, Tile)"."""
    return f"{len(kinds)} layer{'' if len(kinds) == 1 else 's'} ({', '.join(sorted(set(kinds)))})"
