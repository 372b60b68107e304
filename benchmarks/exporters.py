"""Folders of language and speech models, from optimum and from onnxruntime-genai's builder.

optimum needs an older transformers than the builder, so each tool gets packages of its own.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from model_kinds import FOLDER

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_1B = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
LLAMA_1B |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}
LLAMA_1B |= {"max_position_embeddings": 8192, "tie_word_embeddings": True, "eos_token_id": 0}
TOOLS = {
    "optimum": [
        *("optimum-onnx==0.1.0", "optimum~=2.1.0", "transformers~=4.57"),
        *("huggingface_hub<1", "tokenizers<0.23", "diffusers~=0.35.1"),
    ],
    "libraries": ["sentence-transformers~=5.1", "piper-tts~=1.8", "pathvalidate"],
    "genai": ["onnxruntime-genai==0.18.*"],
    # From source, so that it uses this processor's vector instructions.
    "llama": ["--no-binary", "llama-cpp-python", "llama-cpp-python", "diskcache", "gguf"],
}


def made(name: str, create: Callable[[Path], object]) -> Path:
    if not (path := FOLDER / name).exists():
        shutil.rmtree(unfinished := FOLDER / f"{name}.partial", ignore_errors=True)
        unfinished.mkdir(parents=True)
        create(unfinished)
        unfinished.replace(path)
    return path


def tool(name: str) -> Path:
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", *TOOLS[name], "--target"]
    return made(f"tool-{name}", lambda path: subprocess.run([*pip, path], check=True))


def by_optimum(name: str, source: str | Path, task: str = "text-generation") -> Path:
    command = "optimum.commands.optimum_cli", "export", "onnx", "-m", source
    options = "--task", f"{task}-with-past", *["--no-post-process"] * (task == "text-generation")
    return made(f"{name}-optimum", lambda path: _run("optimum", *command, *options, path))


def by_genai(name: str, source: str | Path, precision: str) -> Path:
    def create(path: Path) -> None:
        model = "-i" if isinstance(source, Path) else "-m", source
        with tempfile.TemporaryDirectory() as cache:
            options = "-p", precision, "-e", "cpu", "-c", cache, "--extra_options", "hf_token=false"
            _run("genai", "onnxruntime_genai.models.builder", *model, "-o", path, *options)

    return made(f"{name}-genai-{precision}", create)


def seeded(name: str, architecture: str, **settings: object) -> Path:
    """As transformers saves it, with SmolLM2's tokeniser, which the exporters want to copy."""

    def create(path: Path) -> None:
        import torch
        import transformers

        torch.manual_seed(0)
        kind = getattr(transformers, f"{architecture}ForCausalLM")
        kind(kind.config_class(**settings)).save_pretrained(path)
        transformers.AutoTokenizer.from_pretrained(SMOL).save_pretrained(path)

    return made(f"{name}-weights", create)


def _run(name: str, module: str, *arguments: object) -> None:
    environment = os.environ | {"PYTHONPATH": str(tool(name)), "USE_HUB_KERNELS": "0"}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    if (
        done := subprocess.run(command, env=environment, capture_output=True, text=True)
    ).returncode:
        sys.exit(done.stderr[-2000:])
