"""A pure state machine: batches in, results and rejects out. It knows no Kafka, file or wall clock."""

from mhui_stream.windows.engine import Engine
from mhui_stream.windows.intake import Admission
from mhui_stream.windows.merging import GlobalEngine, Relay, Relayed

__all__ = ["Admission", "Engine", "GlobalEngine", "Relay", "Relayed"]
