"""The networks of the wide benchmark, cut to two layers a stage, as an H100 would get them."""

from dataclasses import replace

import pytest
from architectures import ARCHITECTURES

import clave
from clave.dialects import graph
from clave.lowering.choose_schedules import proposal
from clave.lowering.cliffs import unfused_attention
from clave.lowering.pipeline import form_regions
from clave.lowering.region import regions
from clave.support.device import NAMED_DEVICES

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("ignore")]

ON_TENSOR_CORES = {"mma_tile", "wgmma_tile", "mma_attention", "wgmma_attention"}


def multiplies_matrices(op):
    is_dense_conv = isinstance(op, graph.ConvOp) and not op.is_depthwise
    return is_dense_conv or isinstance(op, graph.DotOp | graph.AttentionOp)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_attention_is_fused_and_products_are_on_tensor_cores(name, tmp_path):
    inputs = {key: x[:2] for key, x in ARCHITECTURES[name].inputs().items()}
    architecture = replace(ARCHITECTURES[name], inputs=lambda: inputs)
    if not architecture.dynamo:  # tracing runs the network, which takes a CPU minutes in float16
        architecture = replace(architecture, exported_as_half=name == "llama")
    architecture.export(architecture.module(shallow=True), tmp_path / "model.onnx")
    program = clave.parse_onnx(tmp_path / "model.onnx")
    program = program if architecture.exported_as_half else clave.quantize_fp16(program)
    module = program.run_passes("optimize,describe-device{like=h100}").to_module()
    form_regions(module)

    found = regions(module)
    assert [reason for region in found if (reason := unfused_attention(region))] == []
    products = [region for region in found if multiplies_matrices(region.anchor)]
    schedules = {proposal(region, NAMED_DEVICES["h100"]).name for region in products}
    assert schedules and schedules <= ON_TENSOR_CORES
