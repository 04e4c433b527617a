"""Opening a file of any format, by what it holds and not by its name."""

import csv
import io
import mmap
import re
import sys
import zipfile
from collections.abc import Iterable
from compression import bz2, gzip, lzma, zlib, zstd
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from perrin.data.delimited import parse
from perrin.data.frames import as_table, as_text
from perrin.data.header import is_value
from perrin.data.options import Options
from perrin.data.table import Table, check_width
from perrin.data.text import read_text
from perrin.data.trackmate import read_xml
from perrin.data.tracks import listed
from perrin.errors import InputError, import_extra

_COMPRESSED: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_REFUSED = {
    b"\x80": "It is a pickle, which could run code and is never loaded; save it as CSV or Parquet.",
    b"\xd0\xcf\x11\xe0": "It is an old or encrypted Excel workbook; save it as .xlsx or CSV.",
    b"MATLAB 5": "It is an old MATLAB file; save it with -v7.3, or as CSV.",
}
# A table may begin with '<0.5', '<NA>' or '<DATE>,<CLOSE>'.
_XML = re.compile(rb"[\xef\xbb\xbf\xff\xfe\s]*<(?!NA>|\w+>[,;])\0?[?!A-Za-z]")
# What each library raises for a damaged file.
_DAMAGE = (OSError, EOFError, ValueError, KeyError, RuntimeError, SyntaxError, TypeError)
_PACKING = (zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
_BROKEN = (*_DAMAGE, *_PACKING, pl.exceptions.PolarsError)


def open_table(path: str, options: Options) -> Table:
    try:
        if path == "-":
            return _open(sys.stdin.buffer.read(), options)
        # A pipe can be read only once.
        return _open(Path(path) if Path(path).is_file() else Path(path).read_bytes(), options)
    except InputError:
        raise
    except _BROKEN as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:100]
        raise InputError(f"It cannot be read ({cause}); check it, or save it again.") from error


def _open(source: Path | bytes, options: Options, depth: int = 0) -> Table:
    size = source.stat().st_size if isinstance(source, Path) else len(source)
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        start = file.read(520)
        file.seek(0)
        for magic, message in _REFUSED.items():
            if start.startswith(magic):
                raise InputError(message)
        for magic, opener in _COMPRESSED.items():
            if start.startswith(magic) and not depth:
                return _open(_inflate(opener(file), size), options, 1)
        if start.startswith(b"PK\x03\x04"):
            return _archive(file, size, options, depth)
        if start.startswith(b"PAR1"):
            scan = pl.scan_parquet(source, glob=False)
            check_width(width := len(scan.collect_schema()))
            _check_size(scan.select(pl.len()).collect().item() * width, size)
            return replace(as_table(scan.collect()), kind="Parquet")
        if start.startswith(b"\x93NUMPY"):
            array = np.load(source, "r") if isinstance(source, Path) else _load_array(file, size)
            return as_table(array)
        if b"\x89HDF" in (start[:4], start[512:516]):
            return _hdf5(file, size, options)
        if _XML.match(start):
            return read_xml(file)
        if isinstance(source, Path) and size:
            return read_text(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), options)
        return read_text(file.read(), options)


def _check_size(unpacked: int, packed: int) -> None:
    """Measurements shrink some tenfold, and a bomb a thousandfold."""
    limit = min(max(200 * packed, 128 << 20), 8 << 30)
    if unpacked > limit:
        raise InputError(
            f"It unpacks to more than {limit >> 20:,} MB, the limit for a file of its size; "
            "unpack it yourself if you trust it."
        )


def _inflate(stream: Any, packed: int) -> bytes:
    unpacked = io.BytesIO()
    while block := stream.read(1 << 24):
        unpacked.write(block)
        _check_size(unpacked.tell(), packed)
    return unpacked.getvalue()


def _load_array(file: Any, packed: int) -> Any:
    """NumPy allocates whatever the header claims, so the claim is checked first."""
    read = np.lib.format
    later = read.read_magic(file) > (1, 0)
    shape, _, dtype = (read.read_array_header_2_0 if later else read.read_array_header_1_0)(file)
    _check_size(int(np.prod(shape, dtype=object)) * dtype.itemsize, packed)
    file.seek(0)
    return np.load(file, allow_pickle=False)


def _archive(file: Any, size: int, options: Options, depth: int) -> Table:
    archive = zipfile.ZipFile(file)
    _check_size(sum(member.file_size for member in archive.infolist()), size)
    names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if "xl/workbook.xml" in names:
        return _workbook(file, size, options)
    if all(name.endswith(".npy") for name in names):
        return _arrays(
            {name[:-4]: _load_array(archive.open(name), size) for name in names}, options
        )
    if depth:
        raise InputError("It is an archive within an archive; unpack it first.")
    return _open(archive.read(_pick(names, options.sheet, "file")), options, 1)


def _workbook(file: Any, size: int, options: Options) -> Table:
    openpyxl = import_extra("openpyxl", "excel", "Reading a workbook")
    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    filled = [sheet.title for sheet in book.worksheets if _holds_numbers(sheet)]
    imaris = "Position" if "Position" in filled else None
    sheet = book[_pick(filled, options.sheet or imaris, "sheet")]
    sheet.reset_dimensions()
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    # A few cells can stand for any number of empty ones before them.
    for number, row in enumerate(sheet.values):
        writer.writerow(row)
        _check_size(text.tell() + 100 * number, size)
    return replace(parse(text.getvalue(), options, "\t")[0], kind="Excel")


def _holds_numbers(sheet: Any) -> bool:
    rows = sheet.iter_rows(max_row=500, max_col=100, values_only=True)
    return any(is_value(str(cell)) for row in rows for cell in row if cell is not None)


def _hdf5(file: Any, size: int, options: Options) -> Table:
    h5py = import_extra("h5py", "hdf5", "Reading HDF5")
    with h5py.File(file) as root:
        found: dict[str, Any] = {}
        root.visititems(lambda name, item: found.update({name: item}))
        if any("pandas_type" in item.attrs for item in found.values()):
            raise InputError("pandas wrote it, with pickles inside; save it as CSV or Parquet.")
        arrays = {name: item for name, item in found.items() if isinstance(item, h5py.Dataset)}
        if any(item.external or item.is_virtual for item in arrays.values()):
            raise InputError("It refers to data in other files; save the arrays in one file.")
        return _arrays(arrays, options, size)


def _arrays(arrays: dict[str, Any], options: Options, packed: int = 8 << 30) -> Table:
    """One array of several, or all of them as columns if they are vectors of one length."""
    inside = f"{(options.sheet or '').strip('/')}/".lstrip("/")
    arrays = {name: array for name, array in arrays.items() if array.shape and array.size > 1}
    group = {name: array for name, array in arrays.items() if name.startswith(inside)}
    shapes = {array.shape for array in group.values()}
    if len(group) < 2 or len(shapes) > 1 or len(min(shapes)) > 1:
        name = _pick(group or arrays, None if group else options.sheet, "array")
        group = {name: arrays[name]}
    _check_size(sum(array.nbytes for array in group.values()), packed)
    columns = {}
    for name, array in group.items():
        attributes = getattr(array, "attrs", {})
        unit = attributes.get("units", attributes.get("unit", ""))
        unit = as_text(unit)
        values = array[...]
        if "_FillValue" in attributes and values.dtype.kind in "iuf":
            is_fill = values == attributes["_FillValue"]
            values = np.where(is_fill, np.nan, values) if is_fill.any() else values
        if values.ndim > 1 or values.dtype.names:
            table = as_table(values)
            return replace(table, headings=[h or f"({unit})" * bool(unit) for h in table.headings])
        columns[name.rpartition("/")[2] + f" ({unit})" * bool(unit)] = values
    if len(columns) < len(group):
        _pick(group, None, "array")
    return as_table(columns)


def _pick(names: Iterable[str], wanted: str | None, noun: str) -> str:
    names = list(names)
    if not names:
        raise InputError(f"It holds no {noun} with data; check the file.")
    matching = [name for name in names if wanted is None or name == wanted.strip("/")]
    if len(matching) != 1:
        cause = f"It has no {noun} {wanted!r}" if wanted else f"It holds {len(names)} {noun}s"
        raise InputError(f"{cause}; give --sheet one of: {listed(names)}.")
    return matching[0]
