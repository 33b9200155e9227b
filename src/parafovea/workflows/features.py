"""`parafovea features`."""

import hashlib
from pathlib import Path

import numpy as np

from parafovea.compute.arrays import GPU_BATCH_VALUES, Device, Floats, blocks, namespace
from parafovea.compute.parallel import parallel_map
from parafovea.documents import software_settings
from parafovea.io import read_images
from parafovea.report.features import features_report
from parafovea.texture.features import (
    FEATURE_VERSION,
    NAMES,
    Features,
    batch_features,
    require_region_shape,
)
from parafovea.workflows.output import checked_folder, save

BATCH_PIXELS = 1 << 20


def features(
    images: str | Path,
    *,
    axes: str | None = None,
    series: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    device: Device = "cpu",
) -> Features:
    """The 36 texture features of each image in a file or folder. For an array, use `texture_features`."""
    folder, xp = checked_folder(out), namespace(device)
    found = read_images(images, axes=axes, series=series, prefer="images")
    require_region_shape(found.image_shape, str(images))

    def measure(batch: slice) -> tuple[Floats, bytes]:
        read = found.read(batch.start, batch.stop)
        rows = batch_features(xp.asarray(read), lambda offset: found.name(batch.start + offset))
        return rows, hashlib.sha256(read.data).digest()

    pixels, workers = (GPU_BATCH_VALUES, 1) if device == "gpu" else (BATCH_PIXELS, workers)
    batches = blocks(len(found), int(np.prod(found.image_shape)), block_size=pixels)
    rows, digests = zip(*parallel_map(measure, batches, workers=workers, label="Features"), strict=True)
    inputs = {"images": hashlib.sha256(b"".join(digests)).hexdigest()}
    result = Features(
        names=list(NAMES),
        values=np.concatenate(rows).tolist(),
        images=[found.name(index) for index in range(len(found))],
        notes=[f"Read as {found.reading}.", *found.notes],
        settings=software_settings()
        | {
            "feature_version": FEATURE_VERSION,
            "images": str(images),
            "axes": axes,
            "series": series,
            "inputs": inputs,
            "device": device,
        },
    )
    save(result, lambda: features_report(result), folder, workers)
    return result
