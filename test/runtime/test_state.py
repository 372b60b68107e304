"""Steps with caches that stay in place, beside onnxruntime with caches that it is given."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import psutil
import pytest
from graphs import scheduled
from language_models import CONTEXT, VOCABULARY, WIDTH, Peer, decoder, merged_decoder
from onnx_models import assert_close, make_model, node, random, run_onnxruntime, small_network

import clave
from clave.runtime import packing, sharing, transfers
from clave.runtime.steps import BoundSteps


@cache
def compiled(style="optimum", target="auto", **options):
    return clave.parse_onnx(decoder(style), open_sizes=True).compile(target, **options)


def tokens(count, batch=1):
    return np.random.default_rng(count).integers(VOCABULARY, size=(batch, count))


def follow(state, peer, *counts, batch=1):
    for count in counts:
        ids = tokens(count, batch)
        assert_close([state.step({"input_ids": ids})["logits"]], [peer.step(ids)], atol=1e-4)
        assert state.length == peer.length


@pytest.mark.kernel
@pytest.mark.parametrize("style", ["optimum", "genai"])
@pytest.mark.parametrize("target", ["auto", "ref"])
def test_steps_match_as_the_caches_grow(style, target):
    state = compiled(style, target).new_state()
    assert list(state.outputs) == ["logits"]
    follow(state, Peer(decoder(style)), 37, 1, 1, 3, 214, 1, 1, 170, 1)


@pytest.mark.kernel
@pytest.mark.parametrize("attention", [{"local_window_size": 5}, {"softcap": 3.0}], ids=str)
def test_windows_and_soft_caps(attention):
    model = decoder("genai", **attention)
    program = clave.parse_onnx(model, open_sizes=True, dimensions={"batch": 1})
    follow(program.compile().new_state(), Peer(model), 9, 1, 1)


@pytest.mark.system
@pytest.mark.kernel
def test_a_gpus_function_for_one_token():
    program = clave.parse_onnx(decoder(), open_sizes=True).run_passes("optimize,make-state")
    regions = scheduled(program, "gpu")
    assert "@one_token" in str(regions)
    state = regions.compile(optimize=False).new_state()
    follow(state, Peer(decoder()), 1, 37, 1, 1, 250, 1)
    state.reset()
    follow(state, Peer(decoder(), 2), 1, 1, batch=2)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [clave.DType.FLOAT16, clave.DType.BFLOAT16], ids=str)
def test_caches_of_a_half_type(dtype):
    convert = clave.quantize_fp16 if dtype is clave.DType.FLOAT16 else clave.quantize_bf16
    program = convert(clave.parse_onnx(decoder(), open_sizes=True, dimensions={"batch": 1}))
    compiled = program.compile()
    manifest, state, peer = compiled.manifest, compiled.new_state(), Peer(decoder())
    assert {manifest.buffers[cache.buffer].spec.dtype for cache in manifest.caches} == {dtype}
    for count in 9, 1, 260, 1:
        actual, expected = (
            state.step({"input_ids": tokens(count)})["logits"],
            peer.step(tokens(count)),
        )
        assert np.abs(actual - expected).max() < 16 * dtype.limits.epsilon * np.abs(expected).max()


@pytest.mark.kernel
def test_on_a_discrete_gpu_a_token_takes_one_transfer_each_way(monkeypatch):
    """Its mask outgrows the usual slot."""
    monkeypatch.setattr(packing, "is_apart_from_host", lambda queue: True)
    state, peer = compiled().new_state(), Peer(decoder())
    follow(state, peer, 508)
    monkeypatch.setattr(transfers, "_write", None)
    monkeypatch.setattr(transfers, "_read", None)
    follow(state, peer, *[1] * 8)


@pytest.mark.parametrize("target", ["auto", "ref"])
def test_a_step_gives_the_outputs_that_are_asked_for(target):
    state, peer = compiled(target=target).new_state(), Peer(decoder())
    assert state.step({"input_ids": tokens(200)}, outputs=[]) == {}
    peer.step(tokens(200))
    with pytest.raises(clave.InputError, match=r"no output 'present\.0\.key'; it has logits"):
        state.step({"input_ids": tokens(1)}, ["present.0.key"])
    outputs = state.step({"input_ids": tokens(1)}, ["logits"])
    assert_close(outputs.values(), [peer.step(tokens(1))], atol=1e-4)


@pytest.mark.kernel
def test_feedback_starts_a_step_early_and_changes_no_result(monkeypatch):
    nodes = [
        node("Gather", ["table", "index"], ["row"]),
        node("Concat", ["past", "row"], ["present"], axis=0),
        node("ReduceSum", ["present"], ["total"]),
    ]
    inputs, table = {"index": np.int64([0]), "past": np.int64([1])}, np.int64([1, 2, 0, 5, 9])
    model = make_model(nodes, inputs, ["total", "present"], {"table": table}, {"past": ["past"]})
    launches, enqueue = [], BoundSteps.enqueue
    monkeypatch.setattr(packing, "is_apart_from_host", lambda queue: True)
    monkeypatch.setattr(BoundSteps, "enqueue", lambda self: launches.append(enqueue(self)))
    state = clave.parse_onnx(model, open_sizes=True).compile().new_state()

    def step(index):
        return state.step({"index": np.int64([index])}, feedback={"index": "total"})["total"].item()

    assert [step(0), step(1), step(3), len(launches)] == [1, 3, 8, 4]
    assert step(2) == 8  # the guess of 8 was wrong, and outside the table too
    with pytest.raises(clave.InputError, match="index outside"):
        step(8)
    state.truncate(1)
    assert step(1) == 3
    state.truncate(1)
    assert step(3) == 6
    with pytest.raises(clave.InputError, match="feedback from 'sum' to 'index'"):
        state.step({"index": np.int64([0])}, feedback={"index": "sum"})


@pytest.mark.long
def test_portable_kernels_and_a_batch():
    state = compiled(portable=True).new_state()
    follow(state, Peer(decoder(), 3), 5, 1, 2, batch=3)
    with pytest.raises(clave.InputError, match="dimension 'batch' is 3"):
        state.step({"input_ids": tokens(1)})
    state.reset()
    follow(state, Peer(decoder()), 300, 1)


@pytest.mark.parametrize("style", ["optimum", "genai"])
def test_an_ordinary_run_still_takes_and_gives_the_caches(style):
    peer = Peer(decoder(style))
    for count in 7, 1:
        outputs = compiled(style).run(peer.feed(ids := tokens(count)))
        assert_close(outputs.values(), [peer.step(ids), *peer.pasts.values()], atol=1e-4)


@pytest.mark.parametrize("target", ["auto", "ref"])
def test_truncating_forgets_only_what_came_after(target):
    state, peer = compiled(target=target).new_state(), Peer(decoder())
    follow(state, peer, 6)
    state.step({"input_ids": tokens(300)})
    state.truncate(6)
    follow(state, peer, 1, 2)
    for length in 10, -1, 2.5:
        with pytest.raises(clave.InputError, match="should be from 0 to 9"):
            state.truncate(length)


def test_a_step_that_fails_changes_nothing():
    state, peer = compiled().new_state(), Peer(decoder())
    follow(state, peer, 4)
    for inputs, message in (
        ({"input_ids": np.array([[VOCABULARY]])}, "outside the 90 entries"),
        ({"input_ids": tokens(CONTEXT)}, "outside the 600 entries"),
        ({"input_ids": tokens(1), "attention_mask": tokens(1)}, "has 1 on axis 1, but"),
        ({"input_ids": tokens(1), "past_key_values.0.key": tokens(1)}, "has no input"),
        ({}, "'input_ids' is missing"),
    ):
        with pytest.raises(clave.InputError, match=message):
            state.step(inputs)
        follow(state, peer, 1)


def test_a_cache_with_gaps_is_refused_and_a_session_still_runs_it():
    """GroupQueryAttention writes after a sequence's own length, which is then not the end."""
    model = decoder("genai")
    peer, session = Peer(model), clave.InferenceSession(model)
    session.run(None, peer.feed(tokens(5)))
    peer.step(tokens(5))
    (feed := peer.feed(tokens(1)))["attention_mask"][0, -2:] = 0
    with pytest.raises(clave.InputError, match="computed a size of 3, but"):
        compiled("genai").run(feed)
    assert_close(session.run(["logits"], feed), run_onnxruntime(model, feed)[:1], atol=1e-4)


def test_several_run_at_once_over_one_copy_of_the_weights():
    program = compiled()

    def converse(first):
        follow(program.new_state(), Peer(decoder()), first, *[1] * 30)

    held = set(sharing._weights)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(converse, [2, 19, 250]))
    assert set(sharing._weights) <= held


@pytest.mark.parametrize("suffix", [".clave", ".json"])
def test_a_saved_program_has_it(suffix, tmp_path):
    compiled().save(path := tmp_path / f"decoder{suffix}")
    follow(clave.load(path).new_state(), Peer(decoder()), 3, 1)


def test_constants_are_given_once():
    model, hidden = merged_decoder(), random(1, 11, WIDTH)
    (peer := Peer(model)).step(tokens(1), encoder_hidden_states=hidden)
    peer.pasts |= {name: x[:, :, :0] for name, x in peer.pasts.items() if "decoder" in name}
    constants = {name: x for name, x in peer.pasts.items() if "encoder" in name}
    with pytest.warns(UserWarning, match="'use_cache_branch' is fixed as true"):
        program = clave.parse_onnx(model, open_sizes=True)
    state = program.compile().new_state(constants | {"encoder_hidden_states": hidden})
    assert list(state.inputs) == ["input_ids"]
    for n in range(3):
        ids, flag = np.array([[n]]), np.array([True])
        expected = peer.step(ids, encoder_hidden_states=hidden, use_cache_branch=flag)
        assert_close([state.step({"input_ids": ids})["logits"]], [expected], atol=1e-4)


def test_thousands_of_steps_build_nothing_and_hold_only_the_cache(monkeypatch):
    nodes = [
        node("Concat", ["past", "x"], ["present"], axis=1),
        node("ReduceSum", ["present", "axes"], ["y"]),
    ]
    x, shapes = np.ones((2, 1, 64), np.float32), {"past": [2, "past", 64], "x": [2, "n", 64]}
    model = make_model(nodes, {"x": x, "past": x}, ["y", "present"], {"axes": [1]}, shapes)
    state = clave.parse_onnx(model, open_sizes=True).compile().new_state()
    monkeypatch.setattr(sharing, "build", None)
    for length in range(1, 4501):
        assert state.step({"x": x})["y"][1, 0, 63] == length
        if length == 500:
            before = psutil.Process().memory_info().rss
    assert psutil.Process().memory_info().rss - before < 2 * 4500 * x.nbytes + (8 << 20)


def test_a_program_without_caches_says_so():
    with pytest.raises(clave.ModelError, match="has no state"):
        clave.parse_onnx(small_network()[0], open_sizes=True).compile("ref").new_state()


@pytest.mark.parametrize(
    ("fixed", "message"),
    [({"flag": True}, "no tensor 'flag'"), ({"use_cache_branch": [1, 1]}, r"should be \[1\]")],
)
def test_a_fixed_input_must_fit(fixed, message):
    with pytest.raises(clave.InputError, match=message):
        clave.parse_onnx(merged_decoder(), open_sizes=True, fixed_inputs=fixed)
