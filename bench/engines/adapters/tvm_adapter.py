import onnx
import tvm
from job import Array, Job, as_port_type
from onnx.helper import tensor_dtype_to_np_dtype
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx


class Network:
    def __init__(self, job: Job) -> None:
        model = onnx.load(job.model)
        module = from_onnx(model, shape_dict={name: list(x.shape) for name, x in job.inputs.items()})
        target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
        with target, tvm.transform.PassContext(opt_level=3):
            module = relax.get_pipeline("zero")(relax.transform.DecomposeOpsForInference()(module))
            program = tvm.compile(module, target)
        self._machine = relax.VirtualMachine(program, tvm.cpu())
        inputs = [
            as_port_type(port.name, job.inputs[port.name], tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))
            for port in model.graph.input
            if port.name in job.inputs
        ]
        self._machine.set_input("main", *map(tvm.runtime.tensor, inputs))
        names = [port.name for port in model.graph.output]
        self._output_indices = [names.index(name) for name in job.outputs]
        self.settings = "a slow build: fused by Relax and compiled by LLVM, without tuning; one thread"

    def run(self) -> None:
        self._machine.invoke_stateful("main")

    def outputs(self) -> list[Array]:
        results = self._machine.get_outputs("main")
        results = results if isinstance(results, tuple) else (results,)
        return [results[index].numpy() for index in self._output_indices]
