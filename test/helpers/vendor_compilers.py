"""What AMD's and Intel's own compilers make of a program's kernels. Neither needs its GPU."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from commands import call

from clave.api.executables import lowered
from clave.dialects import host
from clave.support.device import NAMED_DEVICES

CHIPS = {"radeon-7900": "gfx1100", "mi210": "gfx90a", "iris-xe": "tgllp", "arc-a770": "dg2"}


@dataclass
class Report:
    kernels: int
    spilling: list[str]
    assembly: str


def compiled(program, like, folder):
    module, device = program.to_module(), NAMED_DEVICES[like]
    host.set_device(module, replace(device, features=device.features or ("intel_shuffle",)))
    manifest = lowered(module, like).manifest
    (source := Path(folder, "kernels.cl")).write_text(manifest.source(manifest.kernels))
    compiler = _amd if CHIPS[like].startswith("gfx") else _intel
    return Report(len(manifest.kernels), *compiler(source, CHIPS[like], manifest.build_options))


def _amd(source, chip, options):
    """`ROCM_PATH` holds conda-forge's rocm-device-libs, since Debian's lacks gfx11."""
    libraries = Path(os.environ["ROCM_PATH"], "lib/amdgcn/bitcode")
    target = "-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", f"--rocm-device-lib-path={libraries}"
    output = source.with_suffix(".s")
    call(
        "clang-19",
        "-x",
        "cl",
        "-cl-std=CL1.2",
        *target,
        *options,
        "-O3",
        "-S",
        source,
        "-o",
        output,
    )
    assembly = output.read_text()
    spills = re.findall(r"\.symbol: +(\w+)\.kd.*?\.vgpr_spill_count: (\d+)", assembly, re.DOTALL)
    assert spills
    return [f"{name} ({count})" for name, count in spills if int(count)], assembly


def _intel(source, chip, options):
    given = "-options", " ".join(["-cl-std=CL1.2", *options]), "-out_dir", source.parent
    log = call("ocloc", "compile", "-file", source, "-device", chip, "--format", "zebin", *given)
    assert "Build succeeded" in log
    return [line for line in log.splitlines() if "spilled" in line], ""
