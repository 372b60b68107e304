import os
import sys
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "Clave"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "cases", "formats"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path(__file__).parents[1] / "build/lit")
config.environment = os.environ | {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    "CLAVE_STRICT": "1",
    "CLAVE_CACHE_DIR": str(Path(config.test_exec_root, "cache")),
}
# Every test also checks that no rewrite changes a result.
config.substitutions.append((r"(?<!-)\bclave-opt\b(?!:)", "clave-opt --check-rewrites"))
