import os
import tempfile
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "clave-example"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = tempfile.mkdtemp(prefix="clave-example-")
config.environment = dict(os.environ)
