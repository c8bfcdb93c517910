from contextlib import suppress
from typing import TYPE_CHECKING

import onnx
import tvm
from job import Array, Job, as_port_type
from onnx.helper import tensor_dtype_to_np_dtype
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

if TYPE_CHECKING:
    from tvm_tuning import Tuning

CHANNELS_LAST = {"relax.nn.conv2d": ["NHWC", "HWIO"]}


def host(job: Job) -> tvm.target.Target:
    cores = {"num-cores": job.threads} if job.tuning_trials else {}
    return tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), **cores})


def fused(model: onnx.ModelProto, job: Job) -> tvm.IRModule:
    module = from_onnx(model, shape_dict={name: list(x.shape) for name, x in job.inputs.items()})
    with host(job), tvm.transform.PassContext(opt_level=3):
        module = relax.transform.DecomposeOpsForInference()(module)
        if job.tuning_trials:
            # Its schedules do best on channels-last tensors, but the conversion does not know every operator.
            with suppress(Exception):
                module = relax.transform.ConvertLayout(CHANNELS_LAST)(module)
            module = relax.transform.CanonicalizeBindings()(module)
        return relax.get_pipeline("zero")(module)


def tuning(module: tvm.IRModule, job: Job) -> "Tuning":
    from tvm_tuning import Tuning  # an untuned network needs none of its imports

    return Tuning(module, host(job), job.tuning_trials, job.tuning_file)


class Tuner:
    def __init__(self, job: Job) -> None:
        self.run_round = tuning(fused(onnx.load(job.model), job), job).run_round


class Network:
    def __init__(self, job: Job) -> None:
        model = onnx.load(job.model)
        module, target = fused(model, job), host(job)
        self.settings = "a slow build: fused by Relax and compiled by LLVM, without tuning; one thread"
        with target, tvm.transform.PassContext(opt_level=3):
            if job.tuning_trials:
                module, self.settings = tuning(module, job).scheduled()
            program = tvm.compile(module, target)
        self._machine = relax.VirtualMachine(program, tvm.cpu())
        self._types = {
            port.name: tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            for port in model.graph.input
            if port.name in job.inputs
        }
        self.set_inputs(job.inputs)
        names = [port.name for port in model.graph.output]
        self._output_indices = [names.index(name) for name in job.outputs]

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        typed = (as_port_type(name, inputs[name], element) for name, element in self._types.items())
        self._machine.set_input("main", *map(tvm.runtime.tensor, typed))

    def run(self) -> None:
        self._machine.invoke_stateful("main")

    def outputs(self) -> list[Array]:
        results = self._machine.get_outputs("main")
        results = results if isinstance(results, tuple) else (results,)
        return [results[index].numpy() for index in self._output_indices]
