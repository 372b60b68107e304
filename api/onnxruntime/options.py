"""onnxruntime's options. Those that only tune it are accepted, and the others are refused."""

from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import NoReturn

from ...support.errors import InputError

_ONLY_TUNING = """
    *device_id *arena* *mem_limit *memory* *_spin* *thread* *allocator* *prepack* *cache* *stream*
    *workspace* *cudnn_* *cuda_graph* *gpu_graph_id *tunable_op* *dump* *log* *_profile* prefer_nhwc
    session.dynamic_block_base session.use_ort_model_bytes_* session.optimized_model_external_*
    session.disable_cpu_ep_fallback session.strict_shape_type_inference
    session.allow_released_opsets_only session.disable_aot_function_inlining
    session.qdqisint8allowed session.x64quantprecision session.disable_*qdq*
    optimization.disable_specified_optimizers disable_synchronize_execution_providers
    trt_max_partition_iterations trt_min_subgraph_size trt_builder_optimization_level
    device_type performance_preference"""
_OFF = "0", "false", "", "none", "fp32", "onnx"


def check_setting(key: str, value: object) -> None:
    """Of a session, a run or a provider. Any of them may be switched off."""
    is_tuning = any(fnmatchcase(key.lower(), pattern) for pattern in _ONLY_TUNING.split())
    if not is_tuning and str(value).strip().lower() not in _OFF:
        _refuse(f"{key} = {value}")


def _refuse(option: str) -> NoReturn:
    raise InputError(f"Clave does not support onnxruntime's {option}, which may change results")


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class _Configurable:
    """With slots, so that a misspelled option is an error."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict[str, str], repr=False)

    def _set(self, key: str, value: str) -> None:
        check_setting(key, value)
        self._entries[key] = value

    def _get(self, key: str) -> str:
        if key not in self._entries:
            raise InputError(f"the options have no entry {key!r}")
        return self._entries[key]


@dataclass(slots=True)
class SessionOptions(_Configurable):
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._set(key, value)

    def get_session_config_entry(self, key: str, /) -> str:
        return self._get(key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """A session's first program has the sizes of its first inputs anyway."""

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        """Likewise."""

    def add_initializer(self, name: str, value: object, /) -> NoReturn:
        _refuse("add_initializer")

    def add_external_initializers(self, names: object, values: object, /) -> NoReturn:
        _refuse("add_external_initializers")

    def register_custom_ops_library(self, path: str, /) -> NoReturn:
        _refuse("register_custom_ops_library")


@dataclass(slots=True)
class RunOptions(_Configurable):
    only_execute_path_to_fetches: bool = False
    terminate: bool = False

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._set(key, value)

    def get_run_config_entry(self, key: str, /) -> str:
        return self._get(key)

    def add_active_adapter(self, adapter: object, /) -> NoReturn:
        _refuse("add_active_adapter")


def set_default_logger_severity(severity: int, /) -> None:
    """Clave keeps no log. It warns through Python's `warnings`."""


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Likewise."""


def disable_telemetry_events() -> None:
    """Clave sends none."""


def preload_dlls(*_: object, **__: object) -> None:
    """Clave needs no CUDA library."""


def set_seed(seed: int, /) -> None:
    """Clave's random operators give the same numbers in every run anyway."""
