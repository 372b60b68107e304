"""Tiny decoders with seeded weights, as optimum and onnxruntime-genai's builder spell them."""

import json

import numpy as np
import onnx
import onnxruntime
import tokenizers
from onnx_models import make_graph, make_model, node

VOCABULARY, HEADS, KEY_HEADS, DEPTH, CONTEXT = 90, 4, 2, 16, 600
TEMPLATE = "{{ bos_token }} {% for m in messages %}w2 {{ m.content }}{% endfor %} w3"
WIDTH = HEADS * DEPTH
PARTS = "key", "value"


class Nodes:
    def __init__(self, prefix="t"):
        self.nodes, self.constants, self._prefix = [], {}, prefix

    def __call__(self, operator, *inputs, outputs=None, **attributes):
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        outputs = outputs or [f"{self._prefix}{len(self.nodes)}"]
        self.nodes.append(node(operator, names, outputs, **attributes))
        return outputs[0]

    def project(self, x, columns, seed, **options):
        return self("MatMul", x, weights(WIDTH, columns, seed) / 8, **options)

    def heads(self, x, count, seed):
        split = self("Reshape", self.project(x, count * DEPTH, seed), [0, 0, count, DEPTH])
        return self("Transpose", split, perm=[0, 2, 1, 3])

    def attend(self, x, key, value, seed, *mask, **attributes):
        result = self("Attention", self.heads(x, HEADS, seed), key, value, *mask, **attributes)
        joined = self("Reshape", self("Transpose", result, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        return self("Add", x, self.project(joined, WIDTH, seed + 1))

    def _constant(self, value):
        name = f"{self._prefix}_constant{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name


def weights(rows, columns, seed):
    return np.random.default_rng(seed).standard_normal((rows, columns), np.float32)


def declared(shapes):
    kinds = {"ids": np.int64, "mask": np.int64, "branch": bool}
    return {name: np.zeros(1, kinds.get(name.split("_")[-1], np.float32)) for name in shapes}


def caches(kind, count=KEY_HEADS, length="past_length"):
    return {f"past_key_values.{kind}.{x}": ["batch", count, length, DEPTH] for x in PARTS}


def present(past):
    return past.replace("past_key_values", "present")


def decoder(style="optimum", **attention):
    """Its embeddings are tied. `attention` has attributes for GroupQueryAttention."""
    add, table = Nodes(), weights(VOCABULARY, WIDTH, 0)
    shapes = {"input_ids": ["batch", "length"], "attention_mask": ["batch", "total"]}
    x = add("Gather", table, "input_ids")
    if style == "optimum":
        shapes["position_ids"] = ["batch", "length"]
        x = add("Add", x, add("Gather", weights(CONTEXT, WIDTH, 1), "position_ids"))
    for layer in range(2):
        shapes |= (pasts := caches(layer))
        layer_of = _spelled_out if style == "optimum" else _group_query
        x = add("Tanh", layer_of(add, x, list(pasts), 10 * layer + 10, **attention))
    add("MatMul", add.project(x, WIDTH, 99), table.T.copy(), outputs=["logits"])
    outputs = ["logits", *(present(name) for name in shapes if name.startswith("past"))]
    return make_model(add.nodes, declared(shapes), outputs, add.constants, shapes, opset=23)


def _spelled_out(add, x, pasts, seed):
    key, value = (
        add("Concat", past, add.heads(x, KEY_HEADS, seed + n), axis=2, outputs=[present(past)])
        for n, past in enumerate(pasts)
    )
    total = add("Gather", add("Shape", key), 2)
    is_before = add(
        "LessOrEqual", add("Range", 0, total, 1), add("Unsqueeze", "position_ids", [1, 3])
    )
    is_real = add("Unsqueeze", add("Cast", "attention_mask", to=onnx.TensorProto.BOOL), [1, 2])
    return add.attend(x, key, value, seed + 2, add("And", is_before, is_real))


def _group_query(add, x, pasts, seed, **attributes):
    last = add("Sub", add("ReduceSum", "attention_mask", [1], keepdims=0), 1)
    total = add("Gather", add("Shape", "attention_mask"), 1)
    lengths = (add("Cast", each, to=onnx.TensorProto.INT32) for each in (last, total))
    angles = np.outer(np.arange(CONTEXT), 0.5 ** np.arange(DEPTH // 2)).astype(np.float32)
    packed = add.project(x, (HEADS + 2 * KEY_HEADS) * DEPTH, seed)
    result = add(
        "GroupQueryAttention",
        *(packed, "", "", *pasts, *lengths, np.cos(angles), np.sin(angles)),
        outputs=[f"attended{seed}", *map(present, pasts)],
        domain="com.microsoft",
        num_heads=HEADS,
        kv_num_heads=KEY_HEADS,
        do_rotary=1,
        **attributes,
    )
    return add("Add", x, add.project(result, WIDTH, seed + 1))


def encoder():
    add, shapes = Nodes(), {"input_ids": ["batch", "source"]}
    add("Tanh", add("Gather", weights(VOCABULARY, WIDTH, 2), "input_ids"), outputs=["hidden"])
    return make_model(add.nodes, declared(shapes), ["hidden"], add.constants, shapes, opset=23)


def merged_decoder():
    """Its first step makes the caches of the encoder's results, and later steps take them."""
    own, cross = caches("0.decoder", HEADS), caches("0.encoder", HEADS, "source")
    outputs = ["logits", *map(present, own | cross)]

    def branch(has_past):
        add = Nodes(f"branch{has_past}_")
        x = add("Gather", weights(VOCABULARY, WIDTH, 3), "input_ids")
        new = [add.heads(x, HEADS, 4 + n) for n in range(2)]
        new = [add("Concat", a, b, axis=2) for a, b in zip(own, new)] if has_past else new
        seen = [add.heads("encoder_hidden_states", HEADS, 6 + n) for n in range(2)]
        x = add.attend(add.attend(x, *new, 8), *(cross if has_past else seen), 10)
        given = [add("Identity", np.zeros((0, HEADS, 1, DEPTH), np.float32)) for _ in PARTS]
        results = [add.project(x, VOCABULARY, 12), *new, *(given if has_past else seen)]
        return make_graph(add.nodes, {}, results, add.constants)

    shapes = {"input_ids": ["batch", "length"], "encoder_hidden_states": ["batch", "source", WIDTH]}
    shapes |= own | cross | {"use_cache_branch": [1]}
    choice = node("If", ["use_cache_branch"], outputs, then_branch=branch(1), else_branch=branch(0))
    return make_model([choice], declared(shapes), outputs, {}, shapes, opset=23)


def write_folder(folder, models, **settings):
    folder.mkdir(exist_ok=True)
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


class Peer:
    """onnxruntime, with the caches passed from call to call."""

    def __init__(self, model, batch=1):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self._names, self.length = [x.name for x in self._session.get_inputs()], 0
        self.pasts = {
            x.name: np.zeros((batch, x.shape[1], 0, DEPTH), np.float32)
            for x in self._session.get_inputs()
            if x.name.startswith("past")
        }

    def feed(self, ids, **others):
        (batch, count), length = ids.shape, self.length
        known = self.pasts | {"input_ids": ids, "use_cache_branch": np.array([length > 0])} | others
        known["attention_mask"] = np.ones((batch, length + count), np.int64)
        known["position_ids"] = np.tile(np.arange(length, length + count), (batch, 1))
        return {name: known[name] for name in self._names}

    def step(self, ids, **others):
        logits, *presents = self._session.run(None, self.feed(ids, **others))
        self.pasts |= {name: x for name, x in zip(self.pasts, presents) if len(x)}
        self.length += ids.shape[1]
        return logits

    def greedy(self, ids, count, **others):
        tokens, fed = [], ids
        for _ in range(count):
            tokens += (fed := [int(self.step(np.array([fed]), **others)[0, -1].argmax())])
        return tokens


def write_tokenizer(path):
    """Its words are w0, w1 and so on."""
    words = {f"w{n}": n for n in range(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(path / "tokenizer.json"))
    settings = {"chat_template": TEMPLATE, "bos_token": {"content": "w1"}}
    (path / "tokenizer_config.json").write_text(json.dumps(settings), "utf-8-sig")
