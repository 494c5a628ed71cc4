"""CSV and Parquet: a row for each itemset, written a piece at a time so that memory stays level."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl
import polars.selectors as columns

from mhui_stream.model import FIGURES, Result
from mhui_stream.results.exports import ExportPlan
from mhui_stream.results.frames import to_frame
from mhui_stream.results.text import setting_text

_PIECE_ROWS = 100_000
_ROWS_PER_RESULT = 10  # what holding a result costs, apart from its itemsets

# A spreadsheet set to another separator starts a cell after a semicolon or a tab too.
_FORMULA = r"""(^|[;\t\r\n])([\p{Zs}"]*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20])"""


class _TableExport:
    def __init__(self, file: BinaryIO, plan: ExportPlan) -> None:
        self._file = file
        self._labels = plan.labels
        self._swept = [_swept_column(key, plan) for key in plan.variants[0].swept]
        has_bundles = any(variant.job.conditions.bundles for variant in plan.variants)
        self._unused = [name for name, figure in FIGURES.items() if figure.of_bundles and not has_bundles]
        self._columns: list[str] = []
        self._results: list[Result] = []
        self._variants: list[int] = []
        self._rows = 0
        self._pieces = 0

    def write(self, variant: int, result: Result) -> None:
        # The first is kept even if empty, since it tells the type of the windows' bounds.
        if result.itemsets or not (self._pieces or self._results):
            self._results.append(result)
            self._variants += [variant] * len(result.itemsets)
            self._rows += len(result.itemsets) + _ROWS_PER_RESULT
        if self._rows >= _PIECE_ROWS:
            self._flush()

    def finish(self) -> None:
        if self._results or not self._pieces:
            self._flush()

    def _flush(self) -> None:
        variants = pl.Series(self._variants, dtype=pl.UInt32)
        swept = [column.gather(variants) for column in self._swept]
        frame = pl.DataFrame([*swept, *to_frame(self._results, self._labels).drop(self._unused)])
        # Every piece has the first one's columns, though only some may have labels.
        self._columns = self._columns or frame.columns
        self._write_piece(frame.with_columns(labels=pl.coalesce("^labels$", "items")).select(self._columns))
        self._results, self._variants, self._rows = [], [], 0
        self._pieces += 1

    def _write_piece(self, frame: pl.DataFrame) -> None:
        raise NotImplementedError


class CsvExport(_TableExport):
    """For spreadsheets: times are local, and text that would run as a formula gets an apostrophe."""

    def __init__(self, file: BinaryIO, plan: ExportPlan) -> None:
        super().__init__(file, plan)
        self._timezone = plan.variants[0].job.window.timezone

    def _write_piece(self, frame: pl.DataFrame) -> None:
        frame = frame.with_columns(
            columns.list().cast(pl.List(pl.String)).list.join(" + "),
            columns.datetime().dt.convert_time_zone(self._timezone),
        ).with_columns(columns.string().str.replace_all(_FORMULA, "${1}'${2}"))
        first = not self._pieces
        # Excel takes a file for UTF-8 only if it starts with the byte order mark.
        text = frame.write_csv(include_header=first, datetime_format="%Y-%m-%dT%H:%M:%S%.f%:z")
        self._file.write(text.encode("utf-8-sig" if first else "utf-8"))


class ParquetExport(_TableExport):
    """Polars cannot append to a Parquet file, so pieces wait beside it and are streamed in at the end."""

    def __init__(self, file: BinaryIO, plan: ExportPlan) -> None:
        super().__init__(file, plan)
        self._spool = TemporaryDirectory(prefix=".mhui-stream-", dir=Path(file.name).parent)
        self._paths: list[Path] = []

    def _write_piece(self, frame: pl.DataFrame) -> None:
        self._paths.append(Path(self._spool.name) / f"{self._pieces}.parquet")
        frame.write_parquet(self._paths[-1], compression="lz4", statistics=False)

    def finish(self) -> None:
        with self._spool:
            super().finish()
            pl.scan_parquet(self._paths, glob=False, hive_partitioning=False).sink_parquet(self._file)


def _swept_column(key: str, plan: ExportPlan) -> pl.Series:
    """A swept key's value in each variant: numbers stay numbers, and anything else is text."""
    values = [variant.swept[key] for variant in plan.variants]
    if all(isinstance(value, int | float | None) for value in values):
        return pl.Series(key, values, strict=False)
    return pl.Series(key, [None if value is None else setting_text(value) for value in values])
