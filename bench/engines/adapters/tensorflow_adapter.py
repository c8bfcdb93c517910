from pathlib import Path

import tensorflow as tf
from job import ANY_SHAPE, Array, Input, Job, Ports, as_port_type, type_name
from tensorflow.core.protobuf.config_pb2 import CallableOptions


def tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def read_graph(model: str) -> tf.Graph:
    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(model).read_bytes()), name="")
    return graph


def describe(model: str, _weights: str) -> Ports:
    """A frozen graph declares no outputs, so they are the results that nothing reads."""
    ports = Ports([], [])
    for layer in read_graph(model).get_operations():
        if layer.type == "Placeholder":
            (x,) = layer.outputs
            shape = ANY_SHAPE if x.shape.rank is None else [size or 0 for size in x.shape]
            ports.inputs.append(Input(layer.name, type_name(x.dtype.as_numpy_dtype), shape))
        elif layer.inputs and layer.outputs and not any(x.consumers() for x in layer.outputs):
            ports.outputs.append(layer.name)
    return ports


class Network:
    def __init__(self, job: Job) -> None:
        tf1 = tf.compat.v1
        graph = read_graph(job.model)
        # The threads share each operator, and one operator runs at a time, on the calling thread.
        config = tf1.ConfigProto(intra_op_parallelism_threads=job.threads, inter_op_parallelism_threads=-1)
        self._session = tf1.Session(graph=graph, config=config)
        # This kind of callable does its feeding and fetching in C++.
        ports = CallableOptions(feed=map(tensor_name, job.inputs), fetch=map(tensor_name, job.outputs))
        self._call = self._session._make_callable_from_options(ports)
        self.set_inputs(job.inputs)
        self._results: list[Array] = []
        self.settings = "frozen graph, Grappler, default kernels, no XLA"
        if job.precision == "int8":
            self.settings += ", f32 arithmetic on rounded values"

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        self._inputs = [
            as_port_type(name, x, self._session.graph.get_tensor_by_name(tensor_name(name)).dtype.as_numpy_dtype)
            for name, x in inputs.items()
        ]

    def run(self) -> None:
        self._results = self._call(*self._inputs)

    def outputs(self) -> list[Array]:
        return self._results
