"""Publishers' pickles, read with an unpickler that builds nothing but plain values and the listed kind of array."""

import io
import pickle
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.support.errors import HolderError

Allowed = Mapping[tuple[str, str], Any]


@dataclass(frozen=True, slots=True)
class PackedTensor:
    """A pickled tensor that is not decoded yet. Decoding is slow, and ZINC-12k needs one in twenty."""

    storage: bytes
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]

    def unpack(self) -> Tensor:
        storage = torch.load(io.BytesIO(self.storage), map_location="cpu", weights_only=True)
        flat = torch.empty(0, dtype=storage.dtype).set_(storage)
        return flat.as_strided(self.size, self.stride, self.offset)


def _packed_tensor(storage: bytes, offset: int, size: Any, stride: Any, *_: Any) -> PackedTensor:
    return PackedTensor(storage, offset, size, stride)


_reconstruct = np.empty(0).__reduce__()[0]

NUMPY_ARRAYS: Allowed = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy.core.multiarray", "_reconstruct"): _reconstruct,
    ("numpy._core.multiarray", "_reconstruct"): _reconstruct,
}

# torch's own _load_from_bytes unpickles its argument without restriction, so it is never called.
PACKED_TENSORS: Allowed = {
    ("torch._utils", "_rebuild_tensor_v2"): _packed_tensor,
    ("torch.storage", "_load_from_bytes"): lambda content: content,
    ("collections", "OrderedDict"): OrderedDict,
}


def unpickle(content: bytes, allowed: Allowed, place: object) -> Any:
    """Load a pickle that may name only the (module, name) pairs in `allowed`."""

    class Restricted(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) not in allowed:
                raise HolderError(f"{place} asks to run {module}.{name}, which a data file has no need of.")
            return allowed[module, name]

    try:
        return Restricted(io.BytesIO(content)).load()
    except HolderError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise HolderError(f"{place} is not a complete pickle: {error}.") from None
