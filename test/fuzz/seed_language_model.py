"""Prints the smallest language model in one format, since the corpus has none small enough to start a fuzzer from."""

import json
import math
import struct
import sys

# For each tensor, its name in GGUF and in Transformers, and its shape. There is one head, of 32 features.
SQUARE, VECTOR = [32, 32], [32]
LAYER = "model.layers.0."
TENSORS = [
    ("token_embd", "model.embed_tokens", [4, 32]),
    ("output_norm", "model.norm", VECTOR),
    ("blk.0.attn_norm", LAYER + "input_layernorm", VECTOR),
    ("blk.0.ffn_norm", LAYER + "post_attention_layernorm", VECTOR),
    ("blk.0.attn_output", LAYER + "self_attn.o_proj", SQUARE),
    *((f"blk.0.attn_{part}", f"{LAYER}self_attn.{part}_proj", SQUARE) for part in "qkv"),
    *((f"blk.0.ffn_{part}", f"{LAYER}mlp.{part}_proj", SQUARE) for part in ("gate", "up", "down")),
]


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value)) + value.encode()


def gguf() -> bytes:
    sizes = {"block_count": 1, "embedding_length": 32, "feed_forward_length": 32, "attention.head_count": 1}
    keys = [text(f"llama.{key}") + struct.pack("<II", 4, size) for key, size in sizes.items()]
    keys.append(text("general.architecture") + struct.pack("<I", 8) + text("llama"))
    keys.append(text("llama.attention.layer_norm_rms_epsilon") + struct.pack("<If", 6, 1e-5))
    keys.append(text("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 2) + text("a") + text("b"))
    header = b"GGUF" + struct.pack("<IQQ", 3, len(TENSORS), len(keys)) + b"".join(keys)
    q4_0, room = 2, 576
    for number, (name, _, shape) in enumerate(TENSORS):
        layout = f"<I{len(shape)}QIQ"
        header += text(f"{name}.weight") + struct.pack(layout, len(shape), *shape[::-1], q4_0, number * room)
    return header + bytes(-len(header) % 32 + room * len(TENSORS))


def huggingface() -> bytes:
    config = {"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 32, "intermediate_size": 32}
    config |= {"num_attention_heads": 1, "vocab_size": 4, "tie_word_embeddings": True}
    tensors = {
        f"{name}.weight": {"dtype": "F16", "shape": shape, "data_offsets": [0, 2 * math.prod(shape)]}
        for _, name, shape in TENSORS
    }
    return json.dumps(config).encode() + b"\n--weights--\n" + text(json.dumps(tensors)) + bytes(2048)


sys.stdout.buffer.write({"gguf": gguf, "huggingface": huggingface}[sys.argv[1]]())
