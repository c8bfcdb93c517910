import cv2
from job import Array, Job


class Network:
    def __init__(self, job: Job) -> None:
        cv2.setNumThreads(job.threads)
        self._net = cv2.dnn.readNetFromONNX(job.model)
        self._inputs = job.inputs
        self._names = job.outputs
        self._results: list[Array] = []
        self.settings = "its own CPU backend"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        self._inputs = inputs

    def feed(self) -> None:
        for name, x in self._inputs.items():
            self._net.setInput(x, name)

    def run(self) -> None:
        self._results = self._net.forward(self._names)

    def outputs(self) -> list[Array]:
        return self._results
