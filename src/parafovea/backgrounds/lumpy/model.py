"""A lumpy background as settings."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from parafovea.backgrounds.base import BackgroundSpec
from parafovea.backgrounds.gaussian_field import require_room
from parafovea.backgrounds.lumpy.grey import DISPLAY, GreyLevels
from parafovea.backgrounds.lumpy.layers import AnyLayer
from parafovea.compute.arrays import Device
from parafovea.errors import InputError
from parafovea.geometry import Grid, Shape, describe_shape
from parafovea.spec import Spec

if TYPE_CHECKING:
    from parafovea.backgrounds.lumpy.field import LumpyField
    from parafovea.backgrounds.lumpy.volumes.field import LumpyVolumes

GreyName = Literal["raw", "display", "12-bit"]
THICKEST_SLICE_PX = 100
THINNEST_SLICE_PX = 0.1


class Fitted(Spec):
    """Where a model's parameters came from."""

    to: str = Field(description="The images, in words.")
    command: str
    pixel_mm: PositiveFloat | None = None
    digest: str = Field(description="SHA-256 of the images.")

    def scale_notes(self, grid: Grid) -> Iterator[str]:
        if self.pixel_mm and grid.spacing_mm and not math.isclose(self.pixel_mm, grid.pixel_width, rel_tol=1e-3):
            yield (
                f"It was fitted at {self.pixel_mm:g} mm and its lengths are in pixels, so at {grid.pixel_width:g} mm "
                f"the texture is {grid.pixel_width / self.pixel_mm:.3g} times life size."
            )


class Lumpy(BackgroundSpec):
    """A sum of layers of blobs, stationary up to the corners. Lengths are in pixels.

    With three numbers in `shape`, each blob is turned about its length, and clusters point anywhere in space.
    """

    users_own: ClassVar[bool] = False

    model: Literal["lumpy"] = "lumpy"
    based_on: str | None = Field(None, description="The preset or file that these settings started from.")
    shape: Shape = (256, 256)
    periodic: bool = False
    orientation: Literal["isotropic", "favoured"] = Field(
        "isotropic", description="Favoured: clusters lie within π/6 (sd) of one random direction in each image."
    )
    noise_sd: float = Field(0, ge=0, le=1e9, description="White detector noise, in the units of the blob sum.")
    layers: dict[str, AnyLayer] = Field(min_length=1, max_length=16)
    grey: GreyLevels | None = Field(None, description='A table, or "raw" (the blob sum), "display" or "12-bit".')
    planes_per_slice: int | None = Field(
        None, ge=1, le=THICKEST_SLICE_PX, description="3D: a slice is their mean. By default they are a pixel apart."
    )
    fitted: Fitted | None = None

    @classmethod
    def named(cls, name: str, **changes: object) -> Self:
        """A preset or a model file, as in `Lumpy.named("doubiso", shape=(512, 512))`."""
        from parafovea.backgrounds.model_files import resolved

        return cls.parse(resolved({"model": str(name), **changes}))

    @field_validator("grey", mode="before")
    @classmethod
    def _named_grey(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value == "12-bit":
            real = cls.named("simpiso").grey
            assert real is not None
            return GreyLevels(
                mean=tuple(16 * m for m in real.mean), sd=tuple(16 * s for s in real.sd), step=1, limits=(0, 4095)
            )
        if value not in ("raw", "display"):
            raise ValueError(f"{value!r} is unknown: use raw, display, 12-bit, or a table of mean and sd")
        return DISPLAY if value == "display" else None

    @property
    def grid(self) -> Grid:
        """A 2D preset or fit that is given slices gets cubic voxels."""
        spacing = self.spacing_mm
        if (self.based_on or self.fitted) and spacing and len(spacing) == 2 and spacing[0] == spacing[1]:
            spacing = spacing[:1]
        return Grid.of(self.shape, spacing)

    @model_validator(mode="after")
    def _voxels_can_be_drawn(self) -> Self:
        if not self.grid.slice_grid().cubic:
            raise ValueError("lumpy backgrounds have square pixels: give rows and columns the same spacing_mm")
        if self.planes_per_slice and self.grid.ndim == 2:
            raise ValueError("planes_per_slice is for volumes: give shape as slices, rows and columns, or leave it out")
        if not THINNEST_SLICE_PX <= (thickness := self.grid.steps_px[0]) <= THICKEST_SLICE_PX:
            raise ValueError(
                f"spacing_mm makes a slice {thickness:.3g} pixels thick: "
                f"give one from {THINNEST_SLICE_PX} to {THICKEST_SLICE_PX} times as thick as a pixel is wide"
            )
        return self

    def require_2d(self) -> Self:
        """For fits and texture features."""
        if len(self.shape) != 2:
            raise InputError(
                f"{self.based_on or 'the model'} makes volumes of {describe_shape(self.shape)}, and fits and texture "
                "features are 2D. A slice is not the 2D texture: give the model a shape of rows and columns"
            )
        return self

    def load(self, *, device: Device = "cpu", workers: int | None = None) -> "LumpyField | LumpyVolumes":
        from parafovea.backgrounds.lumpy.field import LumpyField

        require_room(self.grid, bytes_per_voxel=16)
        if self.grid.ndim == 2:
            return LumpyField(self, self.grid, device, workers)
        from parafovea.backgrounds.lumpy.volumes.field import LumpyVolumes

        return LumpyVolumes(self, self.grid, device, workers)
