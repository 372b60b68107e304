"""`clave.Generator` and `clave generate`, on tiny exported folders."""

import json
import re
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
from commands import call
from language_models import (
    CONTEXT,
    VOCABULARY,
    Peer,
    decoder,
    encoder,
    merged_decoder,
    write_folder,
    write_tokenizer,
)
from onnx_models import run_onnxruntime

import clave
from clave.api.generation.sampling import Sampler
from clave.api.generation.text import Text
from clave.runtime import packing

PROMPT = [5, 17, 3, 80]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("decoder")
    write_folder(path, {"model": decoder()}, max_position_embeddings=CONTEXT)
    write_tokenizer(path)
    return path


@pytest.fixture(scope="module")
def generator(folder):
    return clave.Generator(folder)


def test_greedy_tokens_equal_onnxruntimes(generator):
    for prompt in PROMPT, PROMPT * 70:
        assert list(generator.generate(prompt, 20)) == Peer(decoder()).greedy(prompt, 20)


@pytest.mark.kernel
def test_a_discrete_gpu_runs_a_step_ahead(folder, monkeypatch):
    """Also while the caches and the mask's slot grow, and up to the end of the context."""
    monkeypatch.setattr(packing, "is_apart_from_host", lambda queue: True)
    generator = clave.Generator(folder)
    for prompt, count in (PROMPT, 270), (PROMPT * 125, CONTEXT - 500):
        assert list(generator.generate(prompt, count)) == Peer(decoder()).greedy(prompt, count)
    first, second = generator.generate(PROMPT), generator.generate(PROMPT)
    assert [next(first), next(first)] == [next(second), next(second)]


def test_it_stops_at_the_count_or_the_context(generator):
    assert list(generator.generate(PROMPT, max_new_tokens=0)) == []
    assert len(list(generator.generate([1] * (CONTEXT - 3)))) == 3


def test_genais_folder_and_its_end_token(tmp_path):
    expected = Peer(model := decoder("genai")).greedy(PROMPT, 12)
    end = next(token for token in expected if token != expected[0])
    write_folder(tmp_path, {"other": model})
    settings = {"decoder": {"filename": "other.onnx"}, "eos_token_id": [end], "context_length": 50}
    (tmp_path / "genai_config.json").write_text(json.dumps({"model": settings}))
    generator = clave.Generator(tmp_path, "ref")
    assert list(generator.generate(PROMPT)) == expected[: expected.index(end)]
    assert list(generator.generate(PROMPT, 12, ignore_end=True)) == expected
    assert generator.context == 50


def test_an_encoder_and_a_merged_decoder(tmp_path):
    models = {"encoder_model": encoder(), "decoder_model_merged": merged_decoder()}
    generator = clave.Generator(write_folder(tmp_path, models, decoder_start_token_id=7))
    source = {"input_ids": np.array([PROMPT])}
    (hidden,) = run_onnxruntime(encoder(), source)
    expected = Peer(merged_decoder()).greedy([7], 9, encoder_hidden_states=hidden)
    assert list(generator.generate(PROMPT, 9)) == expected
    assert list(generator.generate([7, expected[0]], 8, encoder_inputs=source)) == expected[1:]


def test_suppressed_tokens_never_come(tmp_path):
    first, second = np.argsort(-Peer(decoder()).step(np.array([PROMPT]))[0, -1])[:2].tolist()
    write_folder(tmp_path, {"model": decoder()}, begin_suppress_tokens=[first])
    assert next(clave.Generator(tmp_path, "ref").generate(PROMPT)) == second


def test_a_seed_repeats_a_sample(generator):
    runs = [list(generator.generate(PROMPT, 12, temperature=20, seed=n)) for n in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ((None, None, None), [0, 1, 0, 0]),
        ((0, 3, None), [0, 1, 0, 0]),
        ((1, None, None), [0.1, 0.4, 0.2, 0.3]),
        ((0.5, None, None), np.array([1, 16, 4, 9]) / 30),
        ((None, 2, None), [0, 4 / 7, 0, 3 / 7]),
        ((None, None, 0.8), [0, 4 / 9, 2 / 9, 3 / 9]),
    ],
)
@pytest.mark.parametrize("places", [[0, 1, 2, 3], [7, 1024, 1025, 1999]], ids=["few", "many"])
def test_samples_have_the_right_shares(options, shares, places):
    sampler, logits = Sampler(*options, seed=0), np.full(places[-1] + 1, -90, np.float32)
    logits[places] = np.log([0.1, 0.4, 0.2, 0.3])
    counts = Counter(sampler(logits) for _ in range(3000))
    np.testing.assert_allclose([counts[n] / 3000 for n in places], shares, atol=0.03)


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        ([1] * (CONTEXT + 1), {}, "has 601 tokens, but the model's context is 600"),
        ([], {}, "one list of tokens"),
        ("text", {}, "tokenise it first"),
        ([1, VOCABULARY], {}, "no token 90"),
        ([1.5], {}, "cannot hold 1.5"),
        ([1], {"max_new_tokens": -1}, "0 or more"),
        ([1], {"top_p": 2}, "from 0 to 1"),
        ([1], {"encoder_inputs": {}}, "has no encoder"),
    ],
)
def test_a_bad_call_fails_before_the_first_token(generator, ids, options, message):
    with pytest.raises(clave.InputError, match=message):
        generator.generate(ids, **options)


def test_a_bad_folder(tmp_path):
    with pytest.raises(clave.ModelError, match="is not a folder"):
        clave.Generator(tmp_path / "absent")
    with pytest.raises(clave.ModelError, match="export the model with its past"):
        clave.Generator(tmp_path)
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(clave.ModelError, match=r"cannot read .*config\.json"):
        clave.Generator(tmp_path)


@pytest.mark.system
def test_a_later_process_needs_no_compiler_until_a_weight_changes(tmp_path):
    model = decoder()
    script = (
        f"import clave, sys; print(*clave.Generator({str(tmp_path)!r}).generate({PROMPT}, 6));"
        "print('xdsl' in sys.modules or 'onnx' in sys.modules)"
    )
    for is_changed, compiles in (False, True), (False, False), (True, True):
        if is_changed:
            table = model.graph.initializer[0]
            table.raw_data = table.raw_data[256:] + table.raw_data[:256]
        (tmp_path / "data").unlink(missing_ok=True)
        stored = onnx.ModelProto.FromString(model.SerializeToString())
        onnx.save(stored, tmp_path / "model.onnx", save_as_external_data=True, location="data")
        tokens = " ".join(map(str, Peer(model).greedy(PROMPT, 6)))
        assert call(sys.executable, "-c", script).splitlines() == [tokens, str(compiles)]


def test_the_command_streams_text_through_the_chat_template(driver, folder):
    for flags, ids in ([], [1, 2, 5, 17, 3]), (["--raw"], [5, 17]):
        expected = " ".join(f"w{n}" for n in Peer(decoder()).greedy(ids, 5))
        assert driver("generate", folder, "--prompt", "w5 w17", "-n", 5, *flags) == f"{expected}\n"
    assert "context is 600" in driver("generate", folder, "--prompt", "w1 " * 700, status=1)


def test_a_chat_template_stays_in_its_sandbox(folder, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes())
    (tmp_path / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(clave.ModelError, match="chat template"):
        Text(tmp_path).encode("w1")


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("genai_config.json", '{"model": {"decoder": []}}', "decoder in .* should be a dict"),
        ("genai_config.json", '{"model": {"decoder": {"filename": null}}}', "should be a str"),
        ("tokenizer_config.json", '{"chat_template": [1]}', "chat_template .* should be text"),
        ("chat_template.jinja", "{{ 1 / 0 }}", "chat template .* failed: division by zero"),
    ],
)
def test_a_damaged_setting_is_named(driver, tmp_path, name, text, cause):
    write_tokenizer(write_folder(tmp_path, {"model": decoder()}))
    (tmp_path / name).write_text(text)
    assert re.search(cause, driver("generate", tmp_path, "--prompt", "w1", status=1))
