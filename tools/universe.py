"""What plain `xdsl-opt` sees of Clave. It loads this on every start, so all of it is lazy."""

from xdsl.universe import Universe

from ..api.pass_registry import CLAVE_PASSES
from ..dialects import DIALECTS

UNIVERSE = Universe(all_dialects=DIALECTS, all_passes=CLAVE_PASSES)
