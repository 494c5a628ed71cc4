"""JSON Lines: the output topic's message, one whole result a line."""

from typing import BinaryIO

from mhui_stream.model import Result
from mhui_stream.results.exports import ExportPlan
from mhui_stream.results.message import json_line


class JsonLinesExport:
    def __init__(self, file: BinaryIO, plan: ExportPlan) -> None:
        self._file = file
        self._variants = plan.variants

    def write(self, variant: int, result: Result) -> None:
        self._file.write(json_line(result, self._variants[variant].swept))

    def finish(self) -> None:
        pass
