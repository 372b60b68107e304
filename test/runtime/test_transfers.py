import numpy as np
import pytest

from clave import TensorSpec
from clave.runtime import transfers
from clave.runtime.devices import choose_device
from clave.runtime.memory import allocate
from clave.runtime.scratch import PinnedBlock


@pytest.mark.kernel
def test_pinned_transfers_in_many_pieces(monkeypatch):
    monkeypatch.setattr(transfers, "PIECE_BYTES", 1000)
    device, arrays = choose_device(), [np.arange(2503.0), np.zeros((0, 2)), np.array(True)]
    block = PinnedBlock(device, 2 * sum(array.nbytes for array in arrays))
    pinned = transfers.PinnedTransfers(device.queue, block.array)
    buffers = [allocate(device, array.nbytes) for array in arrays]
    for _ in range(2):
        arrays[0] += 1
        for buffer, array in zip(buffers, arrays):
            pinned.write(buffer, array)
        np.testing.assert_equal(pinned.read([*zip(buffers, map(TensorSpec.of, arrays))]), arrays)
