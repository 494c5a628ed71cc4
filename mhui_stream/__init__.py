"""Finds the product combinations that earn the most, exactly, over sliding windows."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mhui_stream.api import Conditions as Conditions
    from mhui_stream.api import InputWarning as InputWarning
    from mhui_stream.api import Stream as Stream
    from mhui_stream.api import mine as mine
    from mhui_stream.batch import Reject as Reject
    from mhui_stream.errors import ClusterError as ClusterError
    from mhui_stream.errors import DamagedStateError as DamagedStateError
    from mhui_stream.errors import InputError as InputError
    from mhui_stream.errors import JobError as JobError
    from mhui_stream.errors import MhuiError as MhuiError
    from mhui_stream.errors import StateError as StateError
    from mhui_stream.job import Job as Job
    from mhui_stream.job import build_job as build_job
    from mhui_stream.job import load_job as load_job
    from mhui_stream.kafka.reader import read_results as read_results
    from mhui_stream.model import Itemset as Itemset
    from mhui_stream.model import Mover as Mover
    from mhui_stream.model import Partner as Partner
    from mhui_stream.model import Result as Result
    from mhui_stream.model import Source as Source
    from mhui_stream.model import Unconfirmed as Unconfirmed
    from mhui_stream.model import Window as Window
    from mhui_stream.reading.choices import AmbiguousInput as AmbiguousInput
    from mhui_stream.reading.files import InputTally as InputTally
    from mhui_stream.results.frames import to_frame as to_frame
    from mhui_stream.results.message import ResultJoiner as ResultJoiner
else:
    # Each name is imported on first use: a consumer should not wait for Numba, nor `--help` for anything.
    _HOMES = {
        "api": ("Conditions", "InputWarning", "Stream", "mine"),
        "batch": ("Reject",),
        "errors": ("ClusterError", "DamagedStateError", "InputError", "JobError", "MhuiError", "StateError"),
        "job": ("Job", "build_job", "load_job"),
        "kafka.reader": ("read_results",),
        "model": ("Itemset", "Mover", "Partner", "Result", "Source", "Unconfirmed", "Window"),
        "reading.choices": ("AmbiguousInput",),
        "reading.files": ("InputTally",),
        "results.frames": ("to_frame",),
        "results.message": ("ResultJoiner",),
    }
    __all__ = [name for names in _HOMES.values() for name in names]

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
