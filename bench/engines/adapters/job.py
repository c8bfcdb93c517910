"""What the worker and an adapter give each other."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
CACHE_LINE = 64


@dataclass
class Passage:
    """As in passage.h. With one, the inputs are its tokens, and the prompt and the steps whose logits are the output."""

    tokens: int
    generates: bool
    depth: int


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
    precision: str  # for int8 the file is quantised; for f16 and bf16 it may be in f32
    accurate: bool  # whether the fastest settings have failed the accuracy check
    tuning_trials: int  # for the framework's own tuner; 0 leaves it untuned
    tuning_file: str  # where that keeps its trials
    passage: Passage
    device: str  # empty for the CPU, "gpu", or one of the framework's own names, perhaps with an index as in "cuda:1"
    program_cache: str  # a folder for what the framework compiles, which may not exist yet


class Unavailable(Exception):
    """The job cannot run as it was asked to, through no fault of the file. The message is the row's whole reason."""


@dataclass
class Input:
    """An input as a file declares it."""

    name: str
    type: str  # see type_name
    shape: list[int]  # 0 for a size that is left open
    dim_names: list[str] = field(default_factory=list)


@dataclass
class Ports:
    """What an adapter's function `describe(model, weights)` returns, if the framework can tell."""

    inputs: list[Input]
    outputs: list[str]


# An input whose rank is unknown is taken for an image, as Ridge's own readers do.
ANY_SHAPE = [0, 0, 0, 0]


def type_name(element: DTypeLike) -> str:
    """Ridge's name for the type in which it gives such an input. Any other type keeps its own name."""
    try:
        known = np.dtype(element)
    except TypeError:
        return str(element)
    return {"f": "f32", "i": f"i{8 * known.itemsize}", "u": f"u{8 * known.itemsize}"}.get(known.kind, known.name)


def as_numbers(output: Any) -> Array:
    """An output of any kind, as an array that can be compared. A sequence or a map is laid end to end."""
    if isinstance(output, dict):
        return np.array([output[key] for key in sorted(output)])
    if isinstance(output, list | tuple):
        return np.concatenate([as_numbers(item).ravel() for item in output]) if output else np.empty(0)
    x = np.asarray([] if output is None else output)
    if x.dtype.kind in "OSU":
        return np.array([zlib.crc32(text if isinstance(text, bytes) else str(text).encode()) for text in x.flat])
    return np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x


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


class Tuner(Protocol):
    """For a framework with a tuner, an adapter's class of this name is made from a Job, before any Network is."""

    def run_round(self) -> int | None:
        """Measures and stores a few trials. Returns how many came before them, or None if there was no more to do.

        An OSError is a fault of the machine, and any other exception the framework's refusal.
        """


class Network(Protocol):
    """An adapter's class or function of this name makes one from a Job. An exception is the framework's refusal.

    If the framework can time its layers, the class also has `time_layers`. That returns a list of LayerTime for one
    warm run, in the same order each time. If a run uses up its inputs, the class has `feed`, which is called before
    each run and outside the clock. If the job names a device, the class has `device`, which is the devices.Device that
    it has made sure of using. A run then starts and ends in the host's memory, and waits for the device.
    """

    settings: str  # the settings that affect speed, for the row's label

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        """Replaces the job's inputs with others of the same shapes and types."""

    def run(self) -> None:
        """One inference on the job's inputs. This alone is timed."""

    def outputs(self) -> Sequence[Any]:
        """The last run's outputs, in the job's order and in any form. Quantised ones are dequantised."""
