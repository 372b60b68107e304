"""Uses an unpatched library as its users do, and stores its results and its time once it is warm.

`bridges.py` runs it: `library_user.py clave|onnxruntime CASE MODEL FILE`.
"""

import pickle
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import alternating

Work = Callable[[], list[np.ndarray]]
TEXTS = [line for line in Path(__file__).with_name("page.txt").read_text().split(". ") if line][:16]


def optimum_encoder(folder: str) -> Work:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(folder, subfolder="onnx")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    batches = [tokenizer(TEXTS[n : n + 4], padding=True, return_tensors="pt") for n in (0, 4, 8)]
    return lambda: [model(**batch).last_hidden_state.numpy() for batch in batches]


def optimum_decoder(folder: str) -> Work:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    model = ORTModelForCausalLM.from_pretrained(folder)
    prompt = AutoTokenizer.from_pretrained(folder)(TEXTS[0], return_tensors="pt")
    settings = {"max_new_tokens": 16, "do_sample": False, "pad_token_id": 0}
    return lambda: [model.generate(**prompt, **settings).numpy()]


def sentence_transformers(folder: str) -> Work:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, backend="onnx", device="cpu")
    return lambda: [model.encode(TEXTS, batch_size=8)]


def piper(file: str) -> Work:
    from piper import PiperVoice, SynthesisConfig

    voice, settings = PiperVoice.load(file), SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: [chunk.audio_float_array for chunk in voice.synthesize(TEXTS[0], settings)]


def main() -> None:
    runtime, case, model, file = sys.argv[1:]
    if runtime == "clave":
        import clave.onnxruntime

        clave.onnxruntime.install()
    work = globals()[case.replace("-", "_")](model)
    results, _ = work(), work()
    Path(file).write_bytes(pickle.dumps((results, *alternating([work], 3, round_seconds=1))))


if __name__ == "__main__":
    main()
