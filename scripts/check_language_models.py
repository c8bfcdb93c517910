#!/usr/bin/env python3
"""Checks Ridge's language models against Transformers and llama.cpp, and writes the real ones as GGUF files.

It downloads two models from Hugging Face. ./run results language_accuracy installs what it needs, and runs it.
It prints its figures as JSON. The status is 1 if one passes its limit.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any, TypeAlias

import huggingface_hub
import numpy as np
import torch
import transformers
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
REAL_MODELS = {"smollm2_135m": "SmolLM2-135M-Instruct", "smollm2_360m": "SmolLM2-360M-Instruct"}
TYPES = "q8_0", "q4_0", "q4_k_m"
TEXT = Path("/usr/share/common-licenses/GPL-3")  # real text that every Debian has
TOLERANCE = 1e-3  # of the largest logit
MOST_DIVERGENCE = 1.1  # times llama.cpp's
GREEDY_TOKENS = 64

Array: TypeAlias = NDArray[Any]


class Tools:
    def __init__(self, folder: Path, llamacpp: Path) -> None:
        self.folder = folder
        self._llamacpp = llamacpp

    def call(self, *command: object) -> None:
        done = subprocess.run(
            [str(word) for word in command], capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode != 0:
            sys.exit(f"{done.stderr}\nerror: {command[0]} ended with status {done.returncode}")

    def ridge(self, *arguments: object) -> None:
        self.call(ROOT / "build/bin/ridge", *arguments)

    def logits(self, model: Path, tokens: Array, *flags: str) -> Array:
        """Those of every token."""
        np.save(self.folder / "tokens.npy", tokens)
        self.ridge(
            "run", model, "--input", self.folder / "tokens.npy", "--tensors=all_logits", "--output", self.folder, *flags
        )
        logits: Array = np.load(self.folder / "all_logits.npy")
        return logits

    def convert(self, source: Path, file: Path) -> Path:
        if not file.exists():
            self.call(
                sys.executable, self._llamacpp / "convert_hf_to_gguf.py", source, "--outtype=f32", "--outfile", file
            )
        return file

    def quantize(self, source: Path, kind: str) -> Path:
        file = source.with_name(source.name.replace("f32", kind))
        if not file.exists():
            self.call("cmake", "--build", self._llamacpp / "build", "--parallel", 2, "--target", "llama-quantize")
            self.call(self._llamacpp / "build/bin/llama-quantize", source, file, kind)
        return file


def relative_error(actual: Array, expected: Array) -> float:
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def divergence(actual: Array, expected: Array) -> float:
    """Kullback and Leibler's, as the mean over the tokens."""
    wanted, given = (torch.from_numpy(logits).double().log_softmax(-1) for logits in (expected, actual))
    return float((wanted.exp() * (wanted - given)).sum(-1).mean())


def logits_of(network: Any, tokens: Array) -> Array:
    logits: Array = network(torch.from_numpy(tokens)[None]).logits[0].numpy()
    return logits


def same_greedy_tokens(tools: Tools, network: Any, file: Path, prompt: Array) -> int:
    """If Ridge would choose each token of Transformers' continuation, given those before, it has that continuation."""
    whole = prompt
    for _ in range(GREEDY_TOKENS):
        whole = np.append(whole, logits_of(network, whole)[-1].argmax())
    return int((tools.logits(file, whole[:-1])[-GREEDY_TOKENS:].argmax(-1) == whole[-GREEDY_TOKENS:]).sum())


def check_real_model(tools: Tools, name: str) -> dict[str, Any]:
    patterns = ["*.json", "*.txt", "model.safetensors"]
    source = Path(huggingface_hub.snapshot_download(f"HuggingFaceTB/{REAL_MODELS[name]}", allow_patterns=patterns))
    network = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    text = " ".join(TEXT.read_text(encoding="utf-8").split())
    tokens = np.array(transformers.AutoTokenizer.from_pretrained(source)(text[:8000])["input_ids"][:512])
    expected = logits_of(network, tokens)
    in_f32 = tools.convert(source, tools.folder / f"{name}_f32.gguf")
    figures: dict[str, Any] = {
        "error": relative_error(tools.logits(in_f32, tokens), expected),
        "folder_error": relative_error(tools.logits(source, tokens, "--precision=f32"), expected),
        "same_greedy_tokens": same_greedy_tokens(tools, network, in_f32, tokens[:32]),
        "divergence": {},
    }
    for kind in TYPES:
        file, own = tools.quantize(in_f32, kind), tools.folder / "own.gguf"
        tools.ridge("quantize", source, f"--precision={kind}", "--min-cosine=0", "-o", own)
        figures["divergence"][kind] = {
            "simd": divergence(tools.logits(file, tokens), expected),
            "llamacpp": divergence(tools.logits(file, tokens, "--engine=llamacpp"), expected),
            "llamacpp_on_ridges_file": divergence(tools.logits(own, tokens, "--engine=llamacpp"), expected),
        }
    return figures


def random_models() -> dict[str, Any]:
    sizes = {"vocab_size": 211, "hidden_size": 96, "intermediate_size": 160, "num_hidden_layers": 3}
    sizes |= {"num_attention_heads": 6, "num_key_value_heads": 2}
    waves = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    llama3 = {"rope_type": "llama3", "rope_theta": 500.0, **waves}
    linear = {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0}
    return {
        "qwen2": transformers.Qwen2Config(**sizes),
        "qwen3": transformers.Qwen3Config(**sizes, head_dim=40, tie_word_embeddings=True),
        "mistral": transformers.MistralConfig(**sizes),
        "llama_with_biases": transformers.LlamaConfig(
            **sizes, attention_bias=True, mlp_bias=True, rope_parameters=linear
        ),
        "llama3": transformers.LlamaConfig(**sizes, rope_parameters=llama3),
    }


def check_random_model(tools: Tools, name: str, config: Any) -> dict[str, Any]:
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_config(config)
    for parameter_name, parameter in network.named_parameters():
        parameter.normal_(1 if "norm" in parameter_name else 0, 0.12)
    source, file = tools.folder / name, tools.folder / f"{name}.gguf"
    network.save_pretrained(source, max_shard_size="300KB")
    tools.ridge("convert", source, "-o", file)
    tokens = np.random.default_rng(0).integers(config.vocab_size, size=150)
    expected = logits_of(network, tokens)
    return {
        "error": relative_error(tools.logits(file, tokens), expected),
        "folder_error": relative_error(tools.logits(source, tokens), expected),
        "llamacpp_error": relative_error(tools.logits(file, tokens, "--engine=llamacpp"), expected),
    }


def holds(figures: dict[str, Any]) -> bool:
    return (
        max(figures["error"], figures["folder_error"], figures.get("llamacpp_error", 0) / 10) <= TOLERANCE
        and figures.get("same_greedy_tokens", GREEDY_TOKENS) == GREEDY_TOKENS
        and all(one["simd"] <= MOST_DIVERGENCE * one["llamacpp"] for one in figures.get("divergence", {}).values())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("llamacpp", type=Path, help="the engine's source: engines/llamacpp/project in the data folder")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/language", help="where the files go")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    tools = Tools(options.folder, options.llamacpp)
    torch.set_grad_enabled(False)
    figures = {name: check_random_model(tools, name, config) for name, config in random_models().items()}
    figures |= {name: check_real_model(tools, name) for name in REAL_MODELS}
    print(json.dumps(figures, indent=1))
    if failed := [name for name, own in figures.items() if not holds(own)]:
        sys.exit(f"error: these pass a limit: {', '.join(failed)}")


if __name__ == "__main__":
    main()
