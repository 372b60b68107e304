"""Passes by name: Clave's, xDSL's, those of installed packages, and those in a user's file."""

import difflib
import importlib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from xdsl.passes import ModulePass, PassPipeline
from xdsl.pattern_rewriter import RewritePattern
from xdsl.universe import Universe
from xdsl.utils.exceptions import ArgSpecParseError

from ..support import plugins
from ..support.custom_ops import REGISTERED
from ..support.errors import InputError, PatternError
from ..support.user_code import run_file

PassFactory = Callable[[], type[ModulePass]]
PassLike = str | ModulePass | RewritePattern | type[ModulePass] | type[RewritePattern]

ENTRY_POINT_GROUP = "clave.passes"

_PLACES = {
    "eliminate-identity": "passes.eliminate_identity:EliminateIdentity",
    "eliminate-pad": "passes.eliminate_pad:EliminatePad",
    "fold-batchnorm": "passes.fold_batchnorm:FoldBatchNorm",
    "merge-layers": "passes.merge_layers:MergeLayers",
    "propagate-constants": "passes.propagate_constants:PropagateConstants",
    "raise-composites": "passes.raise_composites:RaiseComposites",
    "simplify-algebra": "passes.simplify_algebra:SimplifyAlgebra",
    "simplify-reshapes": "passes.simplify_reshapes:SimplifyReshapes",
    "skip-unused-work": "passes.skip_unused_work:SkipUnusedWork",
    "optimize": "passes.optimize:Optimize",
    "bind-sizes": "passes.bind_sizes:BindSizes",
    "keep-last-row": "passes.keep_last_row:KeepLastRow",
    "disable-fast-math": "passes.disable_fast_math:DisableFastMath",
    "allow-tf32": "passes.allow_tf32:AllowTf32",
    "quantize-fp16": "passes.quantize_half:QuantizeFp16",
    "quantize-bf16": "passes.quantize_half:QuantizeBf16",
    "quantize-int4": "passes.quantize_int4:QuantizeInt4",
    "quantize-int8": "passes.int8.inserting:QuantizeInt8",
    "fold-quantized": "passes.int8.folding:FoldQuantized",
    "describe-device": "lowering.describe_device:DescribeDevice",
    "inline-custom": "lowering.inline_custom:InlineCustom",
    "choose-layouts": "lowering.layout:ChooseLayouts",
    "split-transposed-convs": "lowering.split_transposed_convs:SplitTransposedConvs",
    "decompose": "lowering.decompose:Decompose",
    "use-winograd": "lowering.use_winograd:UseWinograd",
    "compact-weights": "lowering.compact_weights:CompactWeights",
    "narrow-operands": "lowering.narrow_operands:NarrowOperands",
    "summarize-masks": "lowering.summarize_masks:SummarizeMasks",
    "fold-resampling": "lowering.fold_resampling:FoldResampling",
    "pair-gates": "lowering.pair_gates:PairGates",
    "align-operands": "lowering.align_operands:AlignOperands",
    "make-state": "lowering.make_state:MakeState",
    "specialize-one-token": "lowering.specialize_one_token:SpecializeOneToken",
    "form-regions": "lowering.fusion:FormRegions",
    "use-line-buffers": "lowering.fusion.line_buffers:UseLineBuffers",
    "choose-resident": "lowering.choose_resident:ChooseResident",
    "choose-schedules": "lowering.choose_schedules:ChooseSchedules",
    "concat-in-place": "lowering.fusion.concats:ConcatInPlace",
    "pack-weights": "lowering.pack_weights:PackWeights",
    "emit-kernels": "lowering.emit_kernels:EmitKernels",
    "plan-state": "lowering.plan_state:PlanState",
    "plan-memory": "lowering.plan_memory:PlanMemory",
    "chain-launches": "lowering.chain_launches:ChainLaunches",
    "lower": "lowering.pipeline:Lower",
}


def _import_pass(place: str) -> type[ModulePass]:
    module, name = place.split(":")
    return getattr(importlib.import_module(f"..{module}", __package__), name)


CLAVE_PASSES: dict[str, PassFactory] = {
    name: partial(_import_pass, at) for name, at in _PLACES.items()
}
"""Each is imported only when it is asked for."""


def available_passes() -> dict[str, PassFactory]:
    pdl = {"apply-pdl": partial(_import_pass, "passes.pdl:ApplyPdl")}  # in place of xDSL's
    return Universe.get_multiverse().all_passes | CLAVE_PASSES | pdl | installed_passes()


def own_patterns() -> dict[str, type[RewritePattern]]:
    """Those of Clave's passes, by their names in kebab case."""
    for factory in CLAVE_PASSES.values():
        factory()
    found = (kind for kind in RewritePattern.__subclasses__() if plugins.is_ours(kind))
    return {pattern_name(kind.__name__): kind for kind in found}


def installed_passes() -> dict[str, PassFactory]:
    """Each entry point names a module, a pass or a pattern."""
    found: dict[str, PassFactory] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
        except Exception as error:
            raise PatternError(f"cannot load the passes of {entry.value}: {error!r}") from error
        if isinstance(loaded, ModuleType):
            found |= _passes_in(vars(loaded))
        else:
            found[entry.name] = _Factory(loaded)
    return found


def load_passes(path: Path, needs_code: bool = True) -> dict[str, PassFactory]:
    """Runs a Python file or imports a module, and gives the passes and patterns that it defines."""
    from ..dialects.definition import Op
    from ..lowering.schedules import Schedule, register_schedule

    operators, namespace = dict(REGISTERED), run_file(path)
    classes = _classes_in(namespace)
    for kind in classes:
        if issubclass(kind, Schedule) and hasattr(kind, "name"):
            register_schedule(kind)
    found, has_more = _passes_in(namespace), any(issubclass(x, Op | Schedule) for x in classes)
    if needs_code and not (found or has_more or operators != REGISTERED or plugins.ADDED):
        raise InputError(
            f"{path} defines no ModulePass and no RewritePattern, and registers no op or schedule"
        )
    return found


class _Factory:
    """Makes a pass of a class only when asked, since a pattern may need arguments."""

    def __init__(self, kind: type[ModulePass] | type[RewritePattern]) -> None:
        self._kind, self.joins = kind, getattr(kind, "joins", None)
        self.__name__ = getattr(kind, "__name__", "")

    def __call__(self) -> type[ModulePass]:
        return pass_class(self._kind)


def pass_class(
    source: type[ModulePass] | type[RewritePattern] | RewritePattern,
) -> type[ModulePass]:
    """A pattern becomes a pass that is named after its class, in kebab case."""
    from ..passes.driver import PatternPass

    if isinstance(source, type) and issubclass(source, ModulePass):
        return source
    kind = source if isinstance(source, type) else type(source)
    try:
        pattern = source() if isinstance(source, type) else source
    except TypeError as error:
        raise InputError(f"{kind.__name__} cannot be a pass by itself: {error}") from None
    members = {"name": pattern_name(kind.__name__), "patterns": (pattern,), "__doc__": kind.__doc__}
    members["joins"] = getattr(pattern, "joins", None)
    return dataclass(frozen=True)(type(kind.__name__, (PatternPass,), members))


def parse_pipeline(text: str, available: Mapping[str, PassFactory]) -> list[ModulePass]:
    """Names between commas, each with its `{option=value}` if it has any."""
    available, steps = dict(available), list[str]()
    names = {name.lower(): name for name in available}
    for step in re.finditer(r"([^\s,{]+)\s*(\{[^}]*\}?)?", text):
        name, options = step[1], step[2] or ""
        key = name.lower() if name.lower() in names else name.lower().replace("_", "-")
        if name not in available and key not in names and (key := pattern_name(name)) not in names:
            if kind := (patterns := own_patterns()).get(key):
                available[key], names[key] = _Factory(kind), key
                steps.append(key + options)
                continue
            close = difflib.get_close_matches(key, [*names, *patterns], n=1)
            hint = (
                f"did you mean {close[0]}?" if close else "clave-opt --list-passes shows them all"
            )
            raise InputError(f"there is no pass {name!r}; {hint}")
        steps.append((name if name in available else names[key]) + options)
    try:
        return list(PassPipeline.parse_spec(available, ",".join(steps)).passes)
    except (ArgSpecParseError, ValueError) as error:
        raise InputError(f"bad pass options in {text!r}: {str(error).strip()}") from None


def listed_passes(given: Iterable[PassLike] | PassLike) -> tuple[PassLike, ...]:
    return (given,) if isinstance(given, str | type | ModulePass | RewritePattern) else (*given,)


def checked_points(passes: list[ModulePass]) -> list[ModulePass]:
    """Refuses a pass that `joins` a point which there is not."""
    from ..passes.joining import OPTIMIZE, START, point_of

    for pass_ in passes:
        if (point := point_of(pass_)) not in (None, START, OPTIMIZE):
            from ..lowering.pipeline import STEPS

            if point not in (f"{x} {step.name}" for x in ("before", "after") for step in STEPS):
                steps = ", ".join(step.name for step in STEPS)
                raise InputError(
                    f"{pass_.name} joins {point!r}; there are 'optimize', and 'before STEP' "
                    f"and 'after STEP' for {steps}"
                )
    return passes


def as_passes(given: Iterable[PassLike] | PassLike) -> list[ModulePass]:
    passes: list[ModulePass] = []
    for item in listed_passes(given):
        if isinstance(item, str):
            passes += parse_pipeline(item, available_passes())
        else:
            passes.append(item if isinstance(item, ModulePass) else pass_class(item)())
    return passes


def _passes_in(namespace: Mapping[str, object]) -> dict[str, PassFactory]:
    from ..passes.driver import supervise

    found: dict[str, PassFactory] = {}
    for kind in _classes_in(namespace):
        if issubclass(kind, ModulePass) and hasattr(kind, "name"):
            found[kind.name] = _Factory(kind)
        elif issubclass(kind, RewritePattern):
            supervise(kind)
            found.setdefault(pattern_name(kind.__name__), _Factory(kind))
    return found


def _classes_in(namespace: Mapping[str, object]) -> list[type]:
    """Those that it defines, or that a package takes from its own modules."""
    own = str(namespace["__name__"])
    classes = (x for x in namespace.values() if isinstance(x, type) and not inspect.isabstract(x))
    return [kind for kind in classes if f"{kind.__module__}.".startswith(f"{own}.")]


def pattern_name(name: str) -> str:
    """In kebab case, however it was spelled."""
    name = name.strip("_").replace("_", "-")
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name).lower()
