"""An array that grows on disk, for an .npz whose length and number type are known only at the end."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from parafovea.io.stored import Array


class Spool:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._parts: list[tuple[tuple[int, ...], np.dtype[Any]]] = []

    def append(self, part: Array) -> None:
        self._scratch.write(part.tobytes())
        self._parts.append((part.shape, part.dtype))

    def save_npz(self, path: Path, name: str, others: Mapping[str, Any]) -> None:
        """The parts are joined along their first axis, as the array `name`."""
        shapes, dtypes = zip(*self._parts, strict=True)
        common, whole = np.result_type(*set(dtypes)), (sum(shape[0] for shape in shapes), *shapes[0][1:])
        with path.open("wb") as file:  # given a name, NumPy might add a suffix to it
            np.savez(file, **others)
        self._scratch.seek(0)
        with zipfile.ZipFile(path, "a") as archive, archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            npy_format.write_array_header_1_0(member, {"descr": common.str, "fortran_order": False, "shape": whole})
            for shape, dtype in self._parts:
                stored = self._scratch.read(int(np.prod(shape)) * dtype.itemsize)
                member.write(np.frombuffer(stored, dtype).astype(common, copy=False).data)
