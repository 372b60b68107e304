"""Clave as an ONNX backend."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from ..support.device import Target
from ..support.errors import DeviceError, InputError
from .session import InferenceSession

_TARGETS: dict[str, Target] = {
    "CPU": "cpu",
    "CUDA": "gpu",
    "GPU": "gpu",
    "REF": "ref",
    "AUTO": "auto",
}


class PreparedModel(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order, or a single array."""
        if not isinstance(inputs, Mapping):
            arrays = cast(Sequence[Any], inputs if isinstance(inputs, list | tuple) else [inputs])
            infos = self.session.get_inputs() + self.session.get_overridable_initializers()
            if len(arrays) > len(infos):
                raise InputError(f"the model has {len(infos)} inputs, but got {len(arrays)}")
            inputs = {info.name: array for info, array in zip(infos, arrays)}
        names = [info.name for info in self.session.get_outputs()]
        results = self.session.run(names, cast(Mapping[str, object], inputs))
        return cast(Any, base.namedtupledict("Outputs", names))(*results)


class Backend(base.Backend):
    """A device is `CPU`, `GPU` or `CUDA`, `AUTO` or `REF`. Options go to `InferenceSession`."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "AUTO", **kwargs: Any) -> PreparedModel:
        if (target := _TARGETS.get(device.partition(":")[0].upper())) is None:
            raise InputError(f"there is no device {device!r}; choose {', '.join(_TARGETS)}")
        # ONNX's test runner passes its tolerances along.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return PreparedModel(InferenceSession(model, options.pop("target", target), **options))

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "AUTO", **kwargs: Any
    ) -> tuple[Any, ...]:
        """It runs once, so open sizes would gain nothing."""
        return cls.prepare(model, device, **{"open_sizes": False} | kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "AUTO",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs)))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        outputs = list(map(helper.make_empty_tensor_value_info, filter(None, node.output)))
        version = kwargs.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", declared, outputs),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.run_model(model, arrays, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        from ..runtime.devices import list_devices

        target = _TARGETS.get(device.partition(":")[0].upper())
        try:
            return target == "ref" or any(target in ("auto", each.kind) for each in list_devices())
        except DeviceError:
            return False
