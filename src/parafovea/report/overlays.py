"""Pictures of where regions were cut. They are drawn pixel by pixel, which is many times quicker than plotting."""

import io
import math
from collections.abc import Sequence
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from parafovea.texture.regions import PREVIEW_SIDE_PX, Cut

IMAGES_ON_A_PAGE, COLUMNS = 12, 4
TEXT_PX, LINE_PX, GAP_PX, NARROWEST_PX = 12, 22, 8, 340
LEGEND = "yellow: regions; blue: breast or mask; red: muscle"
_WHITE, _REGION, _BREAST, _MUSCLE = range(252, 256)
_PALETTE = np.repeat(np.linspace(0, 255, _WHITE + 1), 3).astype(np.uint8).tobytes() + bytes.fromhex(
    "F0E44256B4E9D55E00"
)
_FONT = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")

Panel = tuple[str, Image.Image]
"""A title, and a picture whose values are places in the palette."""


def overlay(cut: Cut, name: str) -> Panel:
    shown = cut.preview[cut.outline.breast] if cut.outline.breast.any() else cut.preview
    low, high = np.percentile(shown, [5, 99.5]).tolist()
    pixels = np.interp(cut.preview, (low - (high - low) / 4, high), (0, _WHITE)).astype(np.uint8)
    for mask, colour in ((cut.outline.breast, _BREAST), (cut.outline.muscle, _MUSCLE)):
        pixels[mask & ~ndimage.binary_erosion(mask, border_value=1)] = colour
    rows, cols = np.multiply(pixels.shape, PREVIEW_SIDE_PX // max(pixels.shape)).tolist()
    picture = Image.fromarray(pixels).resize((cols, rows), Image.Resampling.NEAREST)
    pen, scale = ImageDraw.Draw(picture), np.divide((rows, cols), cut.shape[-2:])
    for origin in {origin[-2:] for origin in cut.origins}:
        corners = np.array([origin, np.add(origin, cut.regions.shape[-2:])]) * scale
        pen.rectangle(np.minimum(corners, (rows - 1, cols - 1))[:, ::-1].ravel().tolist(), outline=_REGION)
    return f"{name[-32:]}: {len(cut.origins)} regions", picture


def overlay_page(panels: Sequence[Panel]) -> bytes:
    """A PNG."""
    width = max(NARROWEST_PX, *(picture.width for _, picture in panels)) + GAP_PX
    height = max(picture.height for _, picture in panels) + LINE_PX
    rows = math.ceil(len(panels) / COLUMNS)
    page = Image.new("L", (width * min(len(panels), COLUMNS), height * rows + LINE_PX), _WHITE)
    pen, font = ImageDraw.Draw(page), ImageFont.truetype(str(_FONT), TEXT_PX)
    for index, (title, picture) in enumerate(panels):
        left, top = index % COLUMNS * width, index // COLUMNS * height
        pen.text((left + width / 2, top + LINE_PX / 2), " ".join(title.split()), 0, font, "mm")
        page.paste(picture, (left + (width - picture.width) // 2, top + LINE_PX))
    pen.text((page.width / 2, page.height - LINE_PX / 2), LEGEND, 0, font, "mm")
    page.putpalette(_PALETTE)
    png = io.BytesIO()
    page.save(png, "PNG", compress_level=1)
    return png.getvalue()
