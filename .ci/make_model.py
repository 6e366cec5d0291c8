"""Convert SmolLM2-135M-Instruct (Apache-2.0) for llama.cpp, whose conda package has no converter.

Usage: python make_model.py OUT.gguf    (needs gguf, huggingface_hub and safetensors)
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
SHAPE = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
    "rope_freq_base": "rope_theta",
}
Kind = gguf.GGMLQuantizationType


def add_vocabulary(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = {index: token for token, index in tokenizer["model"]["vocab"].items()}
    kinds = {added["id"]: gguf.TokenType.CONTROL for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens[index] for index in range(len(tokens))])
    writer.add_token_types([kinds.get(index, gguf.TokenType.NORMAL) for index in range(len(tokens))])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def interleave_rotary_rows(matrix: np.ndarray, head_size: int) -> np.ndarray:
    """Transformers pairs each row of a head with the one half a head further; llama.cpp pairs neighbours."""
    rows = np.arange(len(matrix))
    within = rows % head_size
    return matrix[rows - within + within // 2 + within % 2 * (head_size // 2)]


def convert(source: Path, target: str) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    for setting, key in SHAPE.items():
        getattr(writer, f"add_{setting}")(config[key])
    add_vocabulary(writer, source)
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(safetensors.deserialize((source / "model.safetensors").read_bytes())):
        values = gguf.dequantize(np.frombuffer(tensor["data"], np.uint8), Kind.BF16).reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            values = interleave_rotary_rows(values, config["hidden_size"] // config["num_attention_heads"])
        kind = Kind.Q8_0 if values.ndim == 2 else Kind.F32
        writer.add_tensor(
            f"{renamed[name.removesuffix('.weight')]}.weight", gguf.quantize(values, kind), raw_dtype=kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=FILES)), sys.argv[1])
