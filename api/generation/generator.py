"""The loop from token to token."""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Literal, cast, get_args

import numpy as np
import numpy.typing as npt

from ...runtime.compiled import CompiledProgram
from ...runtime.state import State
from ...support.device import Target, checked_target
from ...support.dtypes import Array, DType
from ...support.errors import InputError, ModelError
from ...support.inputs import as_array
from .folder import Folder
from .programs import Options, Programs
from .sampling import BEST_LOGIT, BEST_TOKEN, Sampler, require_finite

Precision = Literal["int4", "fp16", "bf16"]

PROMPT_CHUNK = 256
"""Tokens in a step. It bounds the memory, and the share of scores that a causal mask discards."""


class Generator:
    """A language or speech model, from the folder that optimum or onnxruntime-genai exported.

    Its programs are cached on disk. Several threads may call `generate` at once.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        target: Target = "auto",
        *,
        device: str | int | None = None,
        precision: Precision | None = None,
    ) -> None:
        if precision not in (None, *get_args(Precision)):
            raise InputError(f"precision should be int4, fp16 or bf16, not {precision!r:.40}")
        self._folder = own = Folder(folder)
        self._programs = Programs(Options(checked_target(target), device, precision))
        self._decoder = self._programs.get(own.decoder)
        if "input_ids" not in self._decoder.inputs or "logits" not in self._decoder.outputs:
            raise ModelError(f"{own.decoder.path} should take input_ids, and give logits")
        self._id_type = self._decoder.inputs["input_ids"].dtype.numpy
        recipes = filter(None, [own.encoder, own.cross_caches])
        self._encoders = [self._programs.get(recipe) for recipe in recipes]
        self._idle = deque[State](maxlen=1)

    @property
    def context(self) -> int | None:
        """The most tokens that the decoder takes, with those that it generates."""
        return self._folder.context

    @property
    def end_tokens(self) -> list[int]:
        return self._folder.numbers("eos_token_id")

    def generate(
        self,
        ids: Sequence[int],
        max_new_tokens: int | None = None,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        encoder_inputs: Mapping[str, npt.ArrayLike] | None = None,
        ignore_end: bool = False,
    ) -> Iterator[int]:
        """New tokens, until an end token, which is left out, or until the context is full.

        A model with an encoder gives `ids` to that. With `encoder_inputs`, such as the features of
        a sound, they start the decoder instead.
        """
        sampler, prompt = Sampler(temperature, top_k, top_p, seed), self._checked(ids)
        is_count = isinstance(max_new_tokens, Integral) and max_new_tokens >= 0
        if not (max_new_tokens is None or is_count):
            raise InputError(f"max_new_tokens should be 0 or more, not {max_new_tokens!r:.40}")
        if encoder_inputs is not None and not self._encoders:
            raise InputError("the model has no encoder, and so takes no encoder_inputs")
        if self._encoders and encoder_inputs is None:
            encoder_inputs, prompt = self._as_source(prompt), self._decoder_start()
        state = self._empty_state(encoder_inputs or {})
        ends = [] if ignore_end else self.end_tokens
        return self._then_keep(state, self._tokens(state, prompt, max_new_tokens, sampler, ends))

    def _empty_state(self, encoder_inputs: Mapping[str, npt.ArrayLike]) -> State:
        with suppress(IndexError):
            (state := self._idle.pop()).reset()
            return state
        return self._decoder.new_state(self._encoded(encoder_inputs))

    def _then_keep(self, state: State, tokens: Iterator[int]) -> Iterator[int]:
        """Making a state takes longer than a GPU does over a prompt."""
        try:
            yield from tokens
        finally:
            if not self._encoders:
                self._idle.append(state)

    def _tokens(
        self, state: State, fed: list[int], most: int | None, sampler: Sampler, ends: list[int]
    ) -> Iterator[int]:
        context, count = self.context, 0
        never = self._folder.numbers("suppress_tokens")
        hidden = [*never, *self._folder.numbers("begin_suppress_tokens")]
        while count != most and state.length + len(fed) != context:
            goes_on = count + 1 != most and state.length + len(fed) + 1 != context
            inputs = self._last_chunk(state, fed)
            if sampler.is_greedy and not hidden:
                token = _likeliest(state, inputs, goes_on)
            else:
                token, hidden = _sampled(state, inputs, sampler, hidden), never
            self._programs.write_to_cache()
            if token in ends:
                return
            yield token
            fed, count = [token], count + 1

    def _last_chunk(self, state: State, tokens: list[int]) -> dict[str, Array]:
        """The inputs of the step that gives the next token. It runs those before that."""
        ids, chunk = np.array([tokens], self._id_type), 1 if self._encoders else PROMPT_CHUNK
        *earlier, last = (ids[:, start : start + chunk] for start in range(0, len(tokens), chunk))
        for piece in earlier:
            state.step({"input_ids": piece}, outputs=())
        return {"input_ids": last}

    def _checked(self, ids: Sequence[int]) -> list[int]:
        if isinstance(ids, str | bytes):
            raise InputError("ids should be a list of token ids, not text: tokenise it first")
        array = as_array("ids", ids, DType.INT64, convert=True)
        if not array.size or array.shape not in ((array.size,), (1, array.size)):
            raise InputError(f"ids should be one list of tokens, not of shape {list(array.shape)}")
        if self.context is not None and array.size > self.context:
            raise InputError(
                f"the prompt has {array.size:,} tokens, but the model's context is {self.context:,}"
            )
        count = self._decoder.outputs["logits"].shape[-1]
        for token in array[(array < 0) | (array >= count)][:1]:
            raise InputError(f"there is no token {token}: the model has {count:,}")
        return cast(list[int], array.ravel().tolist())

    def _as_source(self, ids: list[int]) -> dict[str, Array]:
        specs = self._encoders[0].inputs
        if "input_ids" not in specs:
            raise InputError(f"the model's encoder needs encoder_inputs: {', '.join(specs)}")
        given = {"input_ids": [ids], "attention_mask": [[1] * len(ids)]}
        return {n: np.array(x, specs[n].dtype.numpy) for n, x in given.items() if n in specs}

    def _decoder_start(self) -> list[int]:
        if not (start := self._folder.numbers("decoder_start_token_id")):
            raise ModelError(f"the settings in {self._folder.path} have no decoder_start_token_id")
        return start + self._folder.numbers("forced_bos_token_id")

    def _encoded(self, inputs: Mapping[str, npt.ArrayLike]) -> dict[str, npt.ArrayLike]:
        """What each step of the decoder takes from the encoder."""
        if not self._encoders:
            return {}
        encoder, cross_caches = self._encoders
        known: dict[str, npt.ArrayLike] = {f"encoder_{name}": x for name, x in inputs.items()}
        known["encoder_hidden_states"] = next(iter(encoder.run(inputs).values()))
        for name, cache in cross_caches.run(_taken_by(cross_caches, known)).items():
            known[name.replace("present", "past_key_values", 1)] = cache
        return _taken_by(self._decoder, known)


def _likeliest(state: State, inputs: dict[str, Array], goes_on: bool) -> int:
    feedback = {"input_ids": BEST_TOKEN} if goes_on else {}
    token, logit = state.step(inputs, (BEST_TOKEN, BEST_LOGIT), feedback=feedback).values()
    require_finite(logit.item())
    return token.item()


def _sampled(state: State, inputs: dict[str, Array], sampler: Sampler, hidden: list[int]) -> int:
    logits = state.step(inputs, ["logits"])["logits"].ravel().astype(np.float32, copy=False)
    for token in filter(range(logits.size).__contains__, hidden):
        logits[token] = -np.inf
    return sampler(logits)


def _taken_by(
    program: CompiledProgram, arrays: Mapping[str, npt.ArrayLike]
) -> dict[str, npt.ArrayLike]:
    return {name: arrays[name] for name in program.inputs if name in arrays}
