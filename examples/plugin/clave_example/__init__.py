"""A plug-in for Clave. Its entry point lets `-p` name its passes, and `--load` takes all of it."""

from .serial_sum import SerialSum
from .softsign import RaiseSoftsign, SoftsignOp

__all__ = ["RaiseSoftsign", "SerialSum", "SoftsignOp"]
