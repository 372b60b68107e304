"""Other ways to generate tokens. Each is a function from a prompt to an endless run of tokens."""

import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from exporters import made, tool
from peers import onnxruntime_session

Tokens = Callable[[list[int]], Iterator[int]]
CORES = len(os.sched_getaffinity(0))


class PlainLoop:
    """onnxruntime, with the caches passed from call to call."""

    def __init__(self, folder: Path) -> None:
        names = "encoder_model", "decoder_model", "decoder_with_past_model"
        has_encoder = (folder / "encoder_model.onnx").exists()
        files = names if has_encoder else ["model"]
        self._sessions = [onnxruntime_session(folder / f"{name}.onnx") for name in files]
        settings = folder / "generation_config.json"
        self._settings = json.loads(settings.read_bytes()) if settings.exists() else {}
        genai = folder / "genai_config.json"
        self._depth = (
            genai.exists() and json.loads(genai.read_bytes())["model"]["decoder"]["head_size"]
        )

    def logits(self, ids: list[int]) -> np.ndarray:
        return self._step(self._sessions[-1], self._empty_caches(), ids, 0)

    def __call__(self, ids: list[int], source: Mapping[str, np.ndarray] = {}) -> Iterator[int]:
        *first, decoder = self._sessions
        known, length = {} if first else self._empty_caches(), 0
        if first:
            known = {f"encoder_{name}": x for name, x in source.items()}
            known["encoder_hidden_states"] = first[0].run(None, source)[0]
        while True:
            logits = self._step(first[1] if first and not length else decoder, known, ids, length)[
                -1
            ]
            logits[self._settings.get("suppress_tokens", [])] = -np.inf
            logits[self._settings.get("begin_suppress_tokens", []) * (not length)] = -np.inf
            length, ids = length + len(ids), [int(logits.argmax())]
            yield ids[0]

    def _empty_caches(self) -> dict[str, np.ndarray]:
        pasts = (x for x in self._sessions[-1].get_inputs() if x.name.startswith("past"))
        return {x.name: np.zeros((1, x.shape[1], 0, self._depth or x.shape[3]), "f") for x in pasts}

    @staticmethod
    def _step(decoder, known: dict[str, np.ndarray], ids: list[int], length: int) -> np.ndarray:
        positions = np.arange(length + len(ids))[None]
        known |= {"input_ids": np.array([ids]), "position_ids": positions[:, length:]}
        known["attention_mask"] = np.ones_like(positions)
        logits, *caches = decoder.run(None, {x.name: known[x.name] for x in decoder.get_inputs()})
        for output, cache in zip(decoder.get_outputs()[1:], caches):
            known[output.name.replace("present", "past_key_values")] = cache
        return logits[0]


def genai(folder: Path) -> Tokens:
    sys.path.append(str(tool("genai")))
    import onnxruntime_genai as og

    config = og.Config(str(folder))
    threads = {"session_options": {"intra_op_num_threads": CORES}}
    config.overlay(json.dumps({"model": {"decoder": threads}}))
    model = og.Model(config)

    def tokens(ids: list[int]) -> Iterator[int]:
        parameters = og.GeneratorParams(model)
        parameters.set_search_options(max_length=len(ids) + 128, min_length=len(ids) + 128)
        generator = og.Generator(model, parameters)
        generator.append_tokens(np.array(ids, np.int32))
        while True:
            generator.generate_next_token()
            yield int(generator.get_next_tokens()[0])

    return tokens


def llama_cpp(name: str, config: Mapping[str, int]) -> Tokens:
    """In Q4_0, with seeded weights of the sizes in a Llama's `config.json`."""
    sys.path.append(str(tool("llama")))
    import llama_cpp

    def create(folder: Path) -> None:
        _write_gguf(half := folder / "half.gguf", config)
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype, options.pure = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, True
        llama_cpp.llama_model_quantize(
            bytes(half), bytes(folder / "q4.gguf"), ctypes.byref(options)
        )
        half.unlink()

    llama_cpp.llama_backend_init()
    llama_cpp._logger.set_verbose(False)
    path = made(f"{name}-gguf", create) / "q4.gguf"
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    options = llama_cpp.llama_context_default_params()
    options.n_ctx, options.n_threads, options.n_threads_batch = 2304, CORES, CORES
    context = llama_cpp.llama_init_from_model(model, options)

    def tokens(ids: list[int]) -> Iterator[int]:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        while True:
            fed = (llama_cpp.llama_token * len(ids))(*ids)
            assert not llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(fed, len(ids)))
            logits = llama_cpp.llama_get_logits_ith(context, -1)
            ids = [int(np.ctypeslib.as_array(logits, [config["vocab_size"]]).argmax())]
            yield ids[0]

    return tokens


def _write_gguf(path: Path, config: Mapping[str, int]) -> None:
    import gguf

    width, hidden, heads = (
        config[n] for n in ("hidden_size", "intermediate_size", "num_attention_heads")
    )
    shared = width // heads * config["num_key_value_heads"]
    file = gguf.GGUFWriter(path, "llama")
    for key, value in {
        "block_count": config["num_hidden_layers"],
        "context_length": 8192,
        "embedding_length": width,
        "feed_forward_length": hidden,
        "head_count": heads,
        "head_count_kv": config["num_key_value_heads"],
        "layer_norm_rms_eps": 1e-5,
        "vocab_size": config["vocab_size"],
        "tokenizer_model": "none",
    }.items():
        getattr(file, f"add_{key}")(value)
    layer = {"attn_norm": [width], "ffn_norm": [width], "ffn_down": [width, hidden]}
    layer |= {
        f"attn_{n}": [shared if n in "kv" else width, width] for n in ("q", "k", "v", "output")
    }
    layer |= {f"ffn_{n}": [hidden, width] for n in ("gate", "up")}
    shapes = {"token_embd": [config["vocab_size"], width], "output_norm": [width]}
    shapes |= {f"blk.{n}.{x}": layer[x] for n in range(config["num_hidden_layers"]) for x in layer}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.standard_normal(shape, np.float32) / shape[-1] ** 0.5
        file.add_tensor(f"{name}.weight", values.astype(np.float16) if shape[1:] else values + 1)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
