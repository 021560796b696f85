"""Pickles, read with unpicklers that build nothing but plain values and the listed kinds of array or graph."""

import io
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holder.support.errors import HolderError
from holder.support.text import MAX_BYTES, check_size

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


def unpickle_graphs(content: bytes, place: object) -> Any:
    """What torch.save wrote, through torch's restricted unpickler, which may also build arrays and PyG's Data.

    The processed file of an InMemoryDataset gives the list of its graphs.
    """
    from torch_geometric.data import Data, InMemoryDataset
    from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
    from torch_geometric.data.storage import GlobalStorage

    allowed: list[Any] = [Data, DataEdgeAttr, DataTensorAttr, GlobalStorage, np.ndarray, np.dtype, _reconstruct]
    allowed += [np.float64().__reduce__()[0], *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdU")]
    # safe_globals removes its classes afterwards, so those that PyG or the user has allowed stay out of it.
    added = [item for item in allowed if item not in torch.serialization.get_safe_globals()]
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_size(sum(member.file_size for member in members), place, MAX_BYTES)
        with torch.serialization.safe_globals(added):
            saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        if not (isinstance(saved, tuple) and len(saved) in (2, 3) and isinstance(saved[1], dict)):
            return saved
        dataset = InMemoryDataset()
        dataset.data, dataset.slices = Data.from_dict(saved[0]) if isinstance(saved[0], dict) else saved[0], saved[1]
        return list(dataset)
    except HolderError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        named = re.search(r"GLOBAL ([\w.]+)", str(error))
        cause = "is damaged, or torch.save did not write it with its default options"
        if named:
            cause = f"asks to run {named[1]}, which is not allowed"
        raise HolderError(
            f"{place} {cause}. Save a plain list of Data objects that hold tensors: torch.save(list(graphs), FILE)."
        ) from None
