"""The graph dialect: pure operations on tensors of fixed shape."""

from xdsl.ir import Dialect

from ..definition import defined_ops
from ..settings import SettingAttr
from ..types import dtype_of, shape_of, spec_of
from .arrays import ArrayValueAttr, FrozenArray
from .attention import AttentionOp
from .base import Axes, CompositeOp, GraphOp, Padding, inverse_permutation, without_axes
from .builder import GraphBuilder, Tensor, broadcast_shapes
from .composites import BatchNormOp, GeluOp, LayerNormOp, RmsNormOp, RowOp, SoftmaxOp
from .dot import DotOp
from .elementwise import AbsOp, AddOp, AndOp, BinaryOp, CastOp, CeilOp, CompareOp, Comparison, CosOp, DivOp, ElementwiseOp, ErfOp, ExpOp, Expm1Op, FloorOp, IdentityOp, Log1pOp, LogOp, MaxOp, MinOp, MulOp, NegOp, NotOp, OrOp, PowOp, ReluOp, RemOp, RoundOp, RsqrtOp, SelectOp, SigmoidOp, SignOp, SinOp, SqrtOp, SubOp, TanhOp, UnaryOp, XorOp
from .folding import constant_of, is_constant, splat_of
from .function import allows_fast_math, disable_fast_math, functions, input_defaults, main_function, model_module, named_inputs, named_outputs, signature
from .movement import BroadcastOp, ConcatOp, GatherOp, PadMode, PadOp, ReshapeOp, ReverseOp, SliceOp, TransposeOp, ViewOp
from .reductions import ArgReduceOp, Combiner, ReduceOp, ScanOp, neutral_element
from .sources import ConstantOp, IotaOp
from .windows import ConvOp, ConvTransposeOp, PoolOp, WindowOp

Graph = Dialect("graph", [ConstantOp, *defined_ops("graph")], [ArrayValueAttr, SettingAttr])

__all__ = ['AbsOp', 'AddOp', 'AndOp', 'ArgReduceOp', 'ArrayValueAttr', 'Axes', 'BatchNormOp', 'BinaryOp', 'BroadcastOp', 'CastOp', 'CeilOp', 'Combiner', 'CompareOp', 'Comparison', 'CompositeOp', 'ConcatOp', 'ConstantOp', 'ConvOp', 'ConvTransposeOp', 'CosOp', 'DivOp', 'DotOp', 'ElementwiseOp', 'ErfOp', 'ExpOp', 'Expm1Op', 'FloorOp', 'FrozenArray', 'GatherOp', 'GeluOp', 'Graph', 'GraphBuilder', 'GraphOp', 'IdentityOp', 'IotaOp', 'LayerNormOp', 'Log1pOp', 'LogOp', 'MaxOp', 'MinOp', 'MulOp', 'NegOp', 'NotOp', 'OrOp', 'PadMode', 'PadOp', 'Padding', 'PoolOp', 'PowOp', 'ReduceOp', 'ReluOp', 'RemOp', 'ReshapeOp', 'ReverseOp', 'RmsNormOp', 'RoundOp', 'RowOp', 'RsqrtOp', 'ScanOp', 'SelectOp', 'SigmoidOp', 'SignOp', 'SinOp', 'SliceOp', 'SoftmaxOp', 'SqrtOp', 'SubOp', 'TanhOp', 'Tensor', 'TransposeOp', 'UnaryOp', 'ViewOp', 'WindowOp', 'XorOp', 'allows_fast_math', 'constant_of', 'is_constant', 'AttentionOp', 'broadcast_shapes', 'disable_fast_math', 'dtype_of', 'functions', 'input_defaults', 'inverse_permutation', 'main_function', 'model_module', 'named_inputs', 'signature', 'named_outputs', 'neutral_element', 'shape_of', 'spec_of', 'splat_of', 'without_axes']
