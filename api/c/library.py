"""Building `libclave`, with its headers and its files for pkg-config and CMake."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import version
from pathlib import Path

from ...lowering.cpp.spelling import string_literal
from ...support.errors import FileError
from ...support.files import make_folder, replacing
from . import header

_PKG_CONFIG = """\
prefix=${{pcfiledir}}/../..
Name: clave
Description: Clave's C API
Version: {version}
Cflags: -I${{prefix}}/include
Libs: -L${{prefix}}/lib -Wl,-rpath,${{prefix}}/lib -lclave
"""
_CMAKE = """\
if(NOT TARGET clave::clave)
  get_filename_component(clave_PREFIX "${{CMAKE_CURRENT_LIST_DIR}}/../../.." ABSOLUTE)
  add_library(clave::clave SHARED IMPORTED)
  set_target_properties(clave::clave PROPERTIES
    IMPORTED_LOCATION "${{clave_PREFIX}}/lib/{library}"
    INTERFACE_INCLUDE_DIRECTORIES "${{clave_PREFIX}}/include")
endif()
"""


def build_library(prefix: Path) -> list[str]:
    """Gives the flags with which to compile and link against it."""
    prefix, is_apple = prefix.expanduser().resolve(), sys.platform == "darwin"
    library = "libclave.dylib" if is_apple else "libclave.so"
    texts = {
        f"include/{each.name}": each.read_text("utf-8") for each in header.FOLDER.glob("include/*")
    }
    texts["lib/pkgconfig/clave.pc"] = _PKG_CONFIG.format(version=version("clave"))
    texts["lib/cmake/clave/clave-config.cmake"] = _CMAKE.format(library=library)
    for name, text in texts.items():
        make_folder((prefix / name).parent)
        with replacing(prefix / name) as scratch:
            scratch.write_text(text, "utf-8")
    identity = f"-Wl,-install_name,@rpath/{library}" if is_apple else f"-Wl,-soname,{library}"
    with replacing(prefix / "lib" / library) as scratch:
        _compile(scratch, [f"-I{prefix / 'include'}", identity])
    return [
        f"-I{prefix / 'include'}",
        f"-L{prefix / 'lib'}",
        f"-Wl,-rpath,{prefix / 'lib'}",
        "-lclave",
    ]


def _compile(target: Path, flags: list[str]) -> None:
    functions, setting = header.functions(), sysconfig.get_config_var
    macros = {
        "PYTHON": string_literal(os.fsencode(sys.executable)),
        "FUNCTION_COUNT": len(functions),
        "FUNCTION_NAMES": string_literal(" ".join(functions)),
    }
    flags += [f"-D{name}={value}" for name, value in macros.items()]
    flags += [f"-I{sysconfig.get_path('include')}", f"-L{setting('LIBDIR')}", "-pthread", "-ldl"]
    flags += [f"-Wl,-rpath,{setting('LIBDIR')}", f"-lpython{setting('LDVERSION')}"]
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "forwards.inc").write_text(
            "".join(map(_forward, range(len(functions)), *zip(*functions.items())))
        )
        command = [
            *compiler,
            "-shared",
            "-fPIC",
            "-O2",
            f"-I{folder}",
            header.FOLDER / "shim.c",
            "-o",
            target,
            *flags,
        ]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise FileError(
                "cannot build libclave, which needs a C compiler, and Python's headers and shared "
                f"library (python3-dev on Debian): {getattr(error, 'stderr', error)}"
            ) from None


def _forward(number: int, name: str, parameters: list[header.Parameter]) -> str:
    listed, names = ", ".join(map(" ".join, parameters)), ", ".join(x.name for x in parameters)
    return f"clave_status {name}({listed}) {{ FORWARD({number}, {name}, {names}); }}\n"
