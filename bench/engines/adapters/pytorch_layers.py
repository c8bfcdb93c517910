"""What the modules that Ridge writes for PyTorch import. See pytorch_source.cpp."""

import torch

# Where each of PyTorch's gates lies among ONNX's.
GATE_ORDER = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}


def channels_last(x: torch.Tensor) -> torch.Tensor:
    """An image, a volume or their filters. Any other tensor stays as it is."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return x.to(memory_format=layouts.get(x.ndim, torch.preserve_format))


class Recurrent(torch.nn.Module):  # type: ignore[misc]
    """The operator of kernels/ops/matrix/recurrent.h, on the layer of torch.nn that has this `kind` as its name."""

    def __init__(
        self, kind: str, reverse: bool, input_weights: torch.Tensor, state_weights: torch.Tensor, biases: torch.Tensor
    ) -> None:
        super().__init__()
        self.reverse = reverse
        self.has_cell = kind == "LSTM"
        self.layer = getattr(torch.nn, kind)(input_weights.shape[1], state_weights.shape[1])
        order = GATE_ORDER[kind]
        given = {"weight_ih": input_weights, "weight_hh": state_weights, "bias_ih": biases[0], "bias_hh": biases[1]}
        self.layer.load_state_dict(
            {f"{name}_l0": x.unflatten(0, [len(order), -1])[order].flatten(0, 1) for name, x in given.items()}
        )

    def forward(self, x: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        steps, last = self.layer(x.flip(0) if self.reverse else x, states.split(1) if self.has_cell else states)
        steps = steps.flip(0) if self.reverse else steps
        return torch.cat([steps, last[1]]) if self.has_cell else steps
