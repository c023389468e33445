"""From a file of any format to a `Table`."""

from collections.abc import Sequence
from dataclasses import replace

from kernel_mix.io.excel import read_excel
from kernel_mix.io.lines import open_lines
from kernel_mix.io.portals import read_text
from kernel_mix.io.source import Source
from kernel_mix.io.stores import read_hdf5, read_parquet
from kernel_mix.io.table import Table

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Save it as plain .xlsx",
    b"\xfd7zXZ": "packed with xz. Unpack it, or pack it with gzip",
    b"BZh91AY": "packed with bzip2. Unpack it, or pack it with gzip",
    b"%%MatrixMarket": "a Matrix Market file, which has no ids. Save it as .h5ad",
}


def load_table(source: Source, *, labels: bool = False, verbatim: Sequence[str] = ()) -> Table:
    """Read a file, whose first bytes tell its format: portals' files often have no extension.

    With `labels`, a format that holds both measurements and sample descriptions gives the latter.
    """
    with source.reading("a table"), open(source.path, "rb") as file:
        start = file.peek(16)[:16]
        for mark, what in _NOT_READ.items():
            if start.startswith(mark):
                raise source.error(f"this is {what}.")
        if start.startswith(b"PK\x03\x04"):
            with source.reading("an Excel workbook"):
                table = read_excel(source, file, verbatim)
        elif start.startswith(b"PAR1\x15"):
            with source.reading("Parquet"):
                table = read_parquet(source, file, verbatim)
        elif start.startswith((b"\x89HDF", b"MuData (format")):
            with source.reading("AnnData or MuData"):
                table = read_hdf5(source, file, verbatim, labels)
        else:
            with open_lines(source, file) as lines:
                table = read_text(source, lines, verbatim, labels)
    return replace(table, source=source, patients=source.patients or table.patients)
