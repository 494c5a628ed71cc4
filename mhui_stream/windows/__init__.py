"""A pure state machine: batches in, results and rejects out. It knows no Kafka, file or wall clock."""

from mhui_stream.windows.engine import Engine
from mhui_stream.windows.intake import Admission
from mhui_stream.windows.merging import GlobalEngine
from mhui_stream.windows.relay import Relay, Relayed
from mhui_stream.windows.vocabulary import ItemFacts

__all__ = ["Admission", "Engine", "GlobalEngine", "ItemFacts", "Relay", "Relayed"]
