"""Pretrained models in float16 and bfloat16, beside themselves in float32."""

import sys

import numpy as np
from measuring import centred_cosines, print_header, print_row
from real_inputs import photographs, tokenized
from real_models import MODELS

import clave

LEAST = {clave.quantize_fp16: 0.999, clave.quantize_bf16: 0.995}


def main() -> None:
    print_header("Lowest centred cosine", "float16", "bfloat16")
    passed = True
    for name, inputs in ("resnet50", photographs()), ("minilm", tokenized()):
        program = MODELS[name].program(inputs)
        (expected,) = program.compile().run(inputs).values()
        found = []
        for quantize, least in LEAST.items():
            (actual,) = quantize(program).compile().run(inputs).values()
            found.append(np.min(centred_cosines(actual, expected)))
            passed &= found[-1] >= least
        print_row(name, *(f"{cosine:.5f}" for cosine in found))
    sys.exit(0 if passed else "a model loses too much")


if __name__ == "__main__":
    main()
