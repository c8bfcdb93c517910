"""What the worker and an adapter give each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
CACHE_LINE = 64


@dataclass
class Job:
    model: str
    weights: str  # empty where the model's file holds them
    # In the file's own layout. Integers and booleans have the model's type. Real values are f32, even where the file
    # quantises them.
    inputs: dict[str, Array]
    outputs: list[str]
    batch: int
    threads: int
    precision: str  # for int8 the file is quantised; for f16 it may be in f32


def aligned(x: Array, element: DTypeLike) -> Array:
    """A copy that starts on a cache line. TensorFlow would copy any other input in each run."""
    size = x.size * np.dtype(element).itemsize
    room = np.empty(size + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    copy = room[start : start + size].view(element).reshape(x.shape)
    copy[...] = x
    return copy


def as_port_type(name: str, x: Array, element: DTypeLike) -> Array:
    """An input in the type that the file gives it. Only real numbers may be rounded."""
    if x.dtype == element:
        return x
    typed = aligned(x, element)
    are_real = x.dtype.kind == "f" and typed.dtype.kind == "f"
    # Compared as they are, large integers would be rounded to the other array's floating-point type.
    if not are_real and not (np.array_equal(typed, x) and np.array_equal(typed.astype(x.dtype), x)):
        raise ValueError(f"its input '{name}' holds {typed.dtype}, and the values do not fit that")
    return typed


@dataclass
class LayerTime:
    name: str  # less what the framework has added to the name in the file
    kind: str
    algorithm: str
    seconds: float


class Network(Protocol):
    """An adapter's class of this name is made from a Job. An exception is the framework's refusal.

    If the framework can time its layers, the class also has `time_layers`. That returns a list of LayerTime for one
    warm run, in the same order each time. If a run uses up its inputs, the class has `feed`, which is called before
    each run and outside the clock.
    """

    settings: str  # the settings that affect speed, for the row's label

    def run(self) -> None:
        """One inference on the job's inputs. This alone is timed."""

    def outputs(self) -> Sequence[Array]:
        """The last run's outputs, in the job's order and in any shape. Quantised ones are dequantised."""
