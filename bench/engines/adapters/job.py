"""What the worker and an adapter give each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float32]


@dataclass
class Job:
    model: str
    weights: str  # empty where the model's file holds them
    inputs: dict[str, Array]  # in the file's own layout
    outputs: list[str]
    batch: int
    threads: int
    precision: str  # for int8 the file is quantised; for f16 it is not


@dataclass
class LayerTime:
    name: str  # less what the framework has added to the name in the file
    kind: str
    algorithm: str
    seconds: float


class Network(Protocol):
    """An adapter's class of this name is made from a Job. An exception is the framework's refusal.

    If the framework can time its layers, the class also has `time_layers`. That returns a list of LayerTime for one
    warm run, in the same order each time.
    """

    settings: str  # those that matter, for the row's label

    def run(self) -> None:
        """One inference on the job's inputs. This alone is timed."""

    def outputs(self) -> Sequence[Array]:
        """Those of the last run, in the job's order and in any shape."""
