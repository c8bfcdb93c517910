#!/usr/bin/env python3
"""Checks that Ridge gives ONNX Runtime's outputs for real models, as PyTorch exports them today.

It downloads them from Hugging Face, and needs: pip install torch timm transformers onnxscript onnxruntime
The status is 0 if all the outputs agree, and 1 if one does not or Ridge refuses a file.
"""

import argparse
import math
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnxruntime
import timm
import torch
import transformers

TOLERANCE = 1e-3  # of an output's largest magnitude
ROOT = Path(__file__).resolve().parent.parent
SENTENCE = "A ridge is a long, narrow stretch of high ground, from which the land falls away on both sides."

Inputs = dict[str, torch.Tensor]


class WithPlainPorts(torch.nn.Module):  # type: ignore[misc]
    """Takes its inputs in order, and returns a tuple of tensors."""

    def __init__(self, network: torch.nn.Module, names: list[str], settings: dict[str, Any]) -> None:
        super().__init__()
        self.network = network
        self.names = names
        self.settings = settings

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.network(**dict(zip(self.names, inputs, strict=True)), **self.settings)
        return (results,) if torch.is_tensor(results) else tuple(filter(torch.is_tensor, results.values()))


def export(network: torch.nn.Module, inputs: Inputs, file: Path, **settings: Any) -> Inputs:
    wrapped = WithPlainPorts(network, list(inputs), settings).float().eval()
    torch.onnx.export(wrapped, tuple(inputs.values()), file, input_names=list(inputs), verbose=False)
    return inputs


def tokens_of(name: str) -> Inputs:
    """The sentence, and then a few tokens of padding."""
    tokens = transformers.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt")
    return {key: torch.nn.functional.pad(value, (0, 5)) for key, value in tokens.items()}


def published(name: str, file: Path) -> Inputs:
    shutil.copy(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), file)
    return tokens_of(name)


def text_encoder(name: str, file: Path, **settings: str) -> Inputs:
    return export(transformers.AutoModelForTextEncoding.from_pretrained(name, **settings), tokens_of(name), file)


def language_model(name: str, file: Path) -> Inputs:
    return export(transformers.AutoModelForCausalLM.from_pretrained(name), tokens_of(name), file, use_cache=False)


def vision(kind: Any, size: int, name: str, file: Path) -> Inputs:
    return export(kind.from_pretrained(name), {"pixel_values": torch.randn(1, 3, size, size)}, file)


def from_timm(name: str, file: Path) -> Inputs:
    return export(timm.create_model(f"hf-hub:{name}", pretrained=True), {"x": torch.randn(1, 3, 224, 224)}, file)


def whisper_encoder(name: str, file: Path) -> Inputs:
    encoder = transformers.AutoModel.from_pretrained(name).encoder
    return export(encoder, {"input_features": torch.randn(1, 80, 3000)}, file)


def from_waveform(name: str, file: Path) -> Inputs:
    return export(transformers.AutoModelForCTC.from_pretrained(name), {"input_values": torch.randn(1, 16000)}, file)


# Each writes an ONNX file, and returns inputs for it.
MODELS: dict[str, Callable[[str, Path], Inputs]] = {
    "Xenova/all-MiniLM-L6-v2": published,
    "HuggingFaceTB/SmolLM2-135M-Instruct": language_model,
    "distilbert/distilgpt2": language_model,
    "google-t5/t5-small": partial(text_encoder, attn_implementation="eager"),  # PyTorch cannot export its default
    "google-bert/bert-base-uncased": text_encoder,
    "FacebookAI/roberta-base": text_encoder,
    "google/vit-base-patch16-224": partial(vision, transformers.AutoModelForImageClassification, 224),
    "facebook/dinov2-small": partial(vision, transformers.AutoModel, 224),
    "facebook/detr-resnet-50": partial(vision, transformers.AutoModelForObjectDetection, 480),
    "timm/resnet18.a1_in1k": from_timm,
    "openai/whisper-tiny": whisper_encoder,
    "facebook/wav2vec2-base-960h": from_waveform,
}


def prepare(name: str, folder: Path) -> None:
    """Writes model.onnx, and its inputs and ONNX Runtime's outputs as expected.npz, unless they are there."""
    if (folder / "expected.npz").exists():
        return
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    inputs = {key: value.numpy() for key, value in MODELS[name](name, folder / "model.onnx").items()}
    for key, value in inputs.items():
        np.save(folder / "inputs" / key, value)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    files = [re.sub(r"[^\w-]", "_", output.name) for output in session.get_outputs()]
    np.savez(folder / "expected.npz", **dict(zip(files, session.run(None, inputs), strict=True)))


def largest_error(ridge: list[str], folder: Path) -> float:
    inputs = [f"--input={file.stem}={file}" for file in (folder / "inputs").iterdir()]
    command = [*ridge, str(folder / "model.onnx"), *inputs, f"--output={folder / 'outputs'}"]
    if subprocess.run(command, check=False, stdout=subprocess.DEVNULL).returncode != 0:
        return math.inf
    errors = []
    for name, expected in np.load(folder / "expected.npz").items():
        actual = np.load(folder / "outputs" / f"{name}.npy")
        if actual.shape != expected.shape:
            return math.inf
        errors.append(np.abs(actual - expected).max() / np.abs(expected).max())
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", action="append", choices=list(MODELS), help="by default, all of them")
    parser.add_argument("--engine", default="simd", help="by default, %(default)s")
    parser.add_argument("--folder", type=Path, default=ROOT / "build-models", help="where the exports are kept")
    parser.add_argument("--ridge", type=Path, default=ROOT / "build" / "bin" / "ridge", help="the program")
    arguments = parser.parse_args()
    if not arguments.ridge.is_file():
        parser.error(f"there is no {arguments.ridge}; build it with ./run build")

    all_agree = True
    for name in arguments.model or MODELS:
        folder = arguments.folder / Path(name).name
        prepare(name, folder)
        error = largest_error([str(arguments.ridge), "run", f"--engine={arguments.engine}"], folder)
        all_agree = all_agree and error <= TOLERANCE
        print(f"{name:40} {error:.1e} {'agrees' if error <= TOLERANCE else 'FAILS'}", flush=True)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
