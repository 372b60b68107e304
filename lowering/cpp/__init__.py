"""A lowered program as a CMake project that needs neither Python nor Clave."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import accumulate
from string import Template

import numpy as np

from ...support.dtypes import Array, DType, Shape, as_bytes
from ...support.manifest import Manifest
from ...support.sizes import Dim, lowest
from .host_code import HostCode
from .spelling import braced, float_literal, indented, string_literal
from .tables import signature_comment, tables

LINES_IN_A_STRING = 100
"""Some compilers take only short string literals."""

TEMPLATES = "CMakeLists.txt", "model.h", "model.cpp", "run.cpp", "npy.hpp"
RUNTIME = "clave_runtime.hpp", "clave_size.hpp", "clave_dimensions.hpp", "clave_resizing.hpp"

Contents = Sequence[bytes | memoryview]


def identifier(name: str) -> str:
    """For the namespace and the files. The suffix keeps it apart from the words of C++."""
    plain = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
    plain = plain if plain[:1].isalpha() else f"my_{plain}".rstrip("_")
    return plain if plain.endswith("model") else f"{plain}_model"


def cpp_project(
    manifest: Manifest, weights: Mapping[str, Array], device: str, name: str, embed_weights: bool
) -> Mapping[str, Contents]:
    """Each file's contents, by its name."""
    digest = hashlib.sha256(repr(list(weights)).encode()).hexdigest()
    stored: Contents = [digest.encode(), *(as_bytes(x).data for x in weights.values())]
    offsets = dict(zip(weights, accumulate(map(len, stored))))
    code, signature = HostCode(manifest, offsets), manifest.signature
    cache_rows, *row_sizes = _cache_shape(manifest)
    from_file = f'Weights(weights ? weights : {name}_WEIGHTS, "{digest}")'
    embedded = f'weights ? Weights(weights, "{digest}") : Weights({name}_embedded)'
    values = {
        "name": name,
        "input_count": len(signature.inputs),
        "required_count": len(signature.inputs) - len(signature.optional),
        "output_count": len(signature.outputs),
        "dimension_count": len(code.sizes.symbols),
        "signature": "\n".join(signature_comment(manifest, code.sizes)),
        "tables": "\n".join(tables(manifest, code.sizes, name)),
        "embedding": _filled("embedding.inc", name=name) if embed_weights else "",
        "needs": _needs(manifest, device),
        "options": string_literal(" ".join(manifest.build_options)),
        "edits": braced(
            f"std::make_pair({', '.join(map(string_literal, edit))})"
            for edit in manifest.binary_edits
        ),
        "setup": "\n".join(indented(code.setup, 2)),
        "matching": "\n".join(indented(code.sizes.matching, 2)),
        "fitting": "\n".join(indented(code.fitting, 2)),
        "outputs": "\n".join(indented(code.outputs, 3)),
        "total": code.sizes(cache_rows),
        "row": braced(map(code.sizes, row_sizes)),
        "checks": "\n".join(indented(code.checks, 2)),
        "steps": "\n".join(indented(code.steps, 2)),
        "members": "\n".join(indented(code.members)),
        "weights": embedded if embed_weights else from_file,
        "input_formats": ", ".join(_npy_format(x.dtype) for x in signature.inputs.values()),
        "output_formats": ", ".join(_npy_format(x.dtype) for x in signature.outputs.values()),
    }
    texts = {each.replace("model", name): _filled(each, **values) for each in TEMPLATES + RUNTIME}
    texts["kernels.inc"] = "".join(_kernels(manifest))
    return {file: [text.encode()] for file, text in texts.items()} | {f"{name}.weights": stored}


def _cache_shape(manifest: Manifest) -> Shape:
    """The rows that all caches have after a step, and then the open sizes of those rows."""
    shapes = [manifest.buffers[cache.buffer].spec.shape for cache in manifest.caches] or [(0,)]
    inner = (size for shape in shapes for size in shape[1:] if isinstance(size, Dim))
    return shapes[0][0], *dict.fromkeys(inner)


def _filled(template: str, **values: object) -> str:
    return Template((files(__name__) / "project" / template).read_text("utf-8")).substitute(values)


def _kernels(manifest: Manifest) -> Iterator[str]:
    lines = manifest.source(manifest.launched).splitlines(True) if manifest.kernels else []
    for start in range(0, len(lines), LINES_IN_A_STRING):
        yield f'R"opencl({"".join(lines[start : start + LINES_IN_A_STRING])})opencl",\n'


def _needs(manifest: Manifest, device: str) -> str:
    kernels, specs = manifest.kernels.values(), [buffer.spec for buffer in manifest.buffers]
    features = [
        *manifest.features,
        *(["float64"] if any(x.dtype is DType.FLOAT64 for x in specs) else []),
    ]
    group_size = max((kernel.group_size for kernel in kernels), default=1)
    return braced(
        [
            string_literal(device),
            str(group_size > 1).lower(),
            braced(f"std::string({string_literal(name)})" for name in features),
            group_size,
            max((kernel.local_bytes for kernel in kernels), default=0),
            max(lowest(spec.nbytes) for spec in specs),
        ]
    )


def _npy_format(dtype: DType) -> str:
    in_file = dtype.widened if dtype.is_storage or dtype is DType.BFLOAT16 else dtype
    patterns = np.arange(1 << dtype.bits if dtype.is_storage else 0, dtype=np.uint8)
    values: list[float] = patterns.view(dtype.numpy).astype(np.float32).tolist()
    return braced(
        [f'"{in_file.numpy.str[1:]}"', dtype.itemsize, braced(map(float_literal, values))]
    )
