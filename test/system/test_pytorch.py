"""Both routes from PyTorch, against its eager results."""

import sys
from importlib import import_module

import pytest
from commands import call

import clave

pytestmark = pytest.mark.system


@pytest.fixture
def torch():
    torch = import_module("torch")
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield torch


@pytest.fixture
def compiles(monkeypatch):
    counted, compile_ = [], clave.Program.compile
    monkeypatch.setattr(
        clave.Program, "compile", lambda *x, **y: counted.append(x[0]) or compile_(*x, **y)
    )
    return counted


def network(torch):
    nn = torch.nn
    norm = nn.BatchNorm2d(4)
    norm.running_mean.normal_()
    return nn.Sequential(nn.Conv2d(3, 4, 3), norm, nn.Dropout(), nn.Flatten(), nn.Linear(36, 5))


def test_a_module_with_a_dynamic_batch(torch):
    module = network(torch)
    program = clave.from_torch(module, torch.randn(2, 3, 5, 5), ({0: "batch"},))
    assert module.training
    assert list(program.open_sizes) == ["batch"]
    compiled = program.compile()
    for x in torch.randn(1, 3, 5, 5), torch.randn(7, 3, 5, 5):
        (y,) = compiled.run({"input": x.numpy()}).values()
        torch.testing.assert_close(torch.from_numpy(y), module.eval()(x))


def test_keyword_arguments_name_the_inputs(torch):
    inputs = {"input1": torch.randn(2, 3), "input2": torch.randn(2, 4)}
    module = torch.nn.Bilinear(3, 4, 5)
    (y,) = clave.from_torch(module, inputs).compile("ref").run(inputs).values()
    torch.testing.assert_close(torch.from_numpy(y), module(**inputs))


def test_the_back_end_opens_a_size_that_changes(torch, compiles):
    module = network(torch).eval()
    fast = torch.compile(module, backend="clave")
    for batch in 2, 3, 9, 4:
        x = torch.randn(batch, 3, 5, 5)
        torch.testing.assert_close(fast(x), module(x))
    assert [(len(x.inputs), x.is_open) for x in compiles if x.inputs][-2:] == [
        (1, False),
        (1, True),
    ]


def test_the_back_end_where_inductor_is_set_to_freeze(torch):
    module, x = network(torch).eval(), torch.randn(2, 3, 5, 5)
    with import_module("torch._inductor.config").patch(freezing=True):
        fast = torch.compile(module, backend="clave", options={"target": "ref"})
        for _ in range(2):
            torch.testing.assert_close(fast(x), module(x))
            module[0].weight.mul_(-2)


def test_the_back_end_sees_new_weights_sizes_and_graph_breaks(torch):
    layer, x = torch.nn.Linear(3, 3), torch.randn(4, 3)

    def function(x, layer, scale):
        y = layer(x) * scale / x.shape[0]
        return (y.relu() if y.sum() > 0 else -y), x.bfloat16()

    fast = torch.compile(function, backend="clave", dynamic=True, options={"target": "ref"})
    for own, scale in (layer, 2), (layer, 3), (torch.nn.Linear(3, 3), 3), (layer, 3):
        torch.testing.assert_close(fast(x, own, scale), function(x, own, scale))
        layer.weight.mul_(-2)


def test_what_cannot_be_a_program_is_refused(torch):
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, x):
            return x + self.calls.add_(1)

    with pytest.raises(clave.ModelError, match="changes 'calls' in place"):
        clave.from_torch(Counting(), torch.ones(1))
    with pytest.raises(clave.ModelError, match="PyTorch cannot export Linear"):
        clave.from_torch(torch.nn.Linear(2, 2), torch.ones(5))
    with pytest.raises(clave.InputError, match=r"use clave\.from_torch"):
        clave.InferenceSession(Counting())


def test_torch_is_imported_only_when_it_is_used():
    script = "import clave.api.pytorch.dynamo, sys; clave.from_torch; print('torch' in sys.modules)"
    assert call(sys.executable, "-c", script) == "False\n"
