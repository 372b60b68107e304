"""Prints the English that is spoken in a WAV file of up to 30 seconds.

optimum-cli export onnx -m openai/whisper-tiny --task automatic-speech-recognition-with-past out
python transcribe.py out speech.wav        # needs scipy and transformers
"""

import sys

import numpy as np
from scipy.io import wavfile
from scipy.signal import resample_poly
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

import clave

START = "<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"


def features_of(folder: str, sound: str) -> dict[str, np.ndarray]:
    extractor, (rate, samples) = (
        WhisperFeatureExtractor.from_pretrained(folder),
        wavfile.read(sound),
    )
    samples = samples.reshape(len(samples), -1).mean(1)
    samples -= samples.mean()
    samples = resample_poly(samples / (abs(samples).max() or 1), extractor.sampling_rate, rate)
    return dict(extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="np"))


def transcribe(folder: str, sound: str) -> str:
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    prompt = [tokenizer.token_to_id(token) for token in START]
    tokens = clave.Generator(folder).generate(prompt, encoder_inputs=features_of(folder, sound))
    return tokenizer.decode(list(tokens)).strip()


if __name__ == "__main__":
    print(transcribe(*sys.argv[1:]))
