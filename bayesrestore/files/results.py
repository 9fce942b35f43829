"""Writes the files of one result."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from bayesrestore.files.figure_worker import FigureWorker
from bayesrestore.files.image import PICTURE_FORMATS
from bayesrestore.files.restoration import MAP_NAMES, Restoration
from bayesrestore.files.tables import write_csv, write_report
from bayesrestore.files.write import map_suffix, write_map, write_picture


def write_results(folder: Path, restoration: Restoration, *, figure: FigureWorker | None) -> None:
    """Fills an existing folder with all but recipe.yaml. A full disk raises OSError."""
    with ThreadPoolExecutor(1) as waiter:
        drawing = waiter.submit(figure.draw, restoration) if figure else None
        _write_maps(folder, restoration)
        if restoration.regions:
            write_csv(folder / "regions.csv", restoration.regions)
        for name, table in restoration.tables.items():
            lines = zip(*table.values(), strict=True)
            rows = (dict(zip(table, line, strict=True)) for line in lines)
            write_csv(folder / f"{name}.csv", rows, table)
        write_report(folder, restoration.report)
        if drawing:
            (folder / "figure.png").write_bytes(drawing.result())


def _write_maps(folder: Path, restoration: Restoration) -> None:
    source, suffix = restoration.source, map_suffix(restoration.source)
    for name in MAP_NAMES:
        if (values := getattr(restoration, name)) is not None:
            write_map(folder / f"{name}{suffix}", values, source)
    for name, values in restoration.maps.items():
        write_map(folder / f"{name}{suffix}", values, replace(source, unit=""))
    if (psf := restoration.psf) is not None:
        # Its own header would place it on the sky, and give it the unit it had before scaling.
        like = replace(psf, format=source.format, unit="", metadata={})
        write_map(folder / f"psf{suffix}", psf.values, like)
    if source.format in PICTURE_FORMATS and source.axes in ("YX", "YXS"):
        with (folder / "restored.png").open("wb") as stream:
            write_picture(stream, restoration.restored, source)
