"""The tables of `regions`."""

from parafovea.geometry import describe_shape
from parafovea.report.content import TextTable, facts
from parafovea.texture.regions import CutRegions


def regions_tables(result: CutRegions) -> list[TextTable]:
    lines = {
        "regions": f"{result.count} of {describe_shape(result.shape)}",
        "pixel size": f"{describe_shape(result.spacing_mm)} mm" if result.spacing_mm else "not stated",
        "patients": str(result.patients),
        "overlay": ", ".join(result.overlays),
    }
    rows = [{"image": e.image, "patient": str(e.patient), "regions": str(len(e.origins))} for e in result.images]
    return [TextTable("Images", rows), facts(f"Wrote {result.path}", lines)]
