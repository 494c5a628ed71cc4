"""A pure state machine: batches in, results and rejects out. It knows no Kafka, file or wall clock.

In: an `Engine` or a `Relay` gives a batch to its `intake`, which adds up each transaction's lines (`baskets`)
and digests what a repeat would share with it (`identity`). The kernel in `admission`, or `line_records`, then
tells the `clock` of it and settles the windows that show it, as a row (`rows`) of the partition's `ledger`.

Out: the `roster` has a `series` for each source, and hands it its rows. When a window closes, the source's
`queue` plans a run of slides, a passage, which `publishing` mines and turns into results.

In the global scope each partition's `relay` does the first half, and the engine in `merging` does both.
`snapshot` is all that the stored format sees of either.
"""

from mhui_stream.windows.engine import Engine
from mhui_stream.windows.intake import Admission
from mhui_stream.windows.merging import GlobalEngine
from mhui_stream.windows.relay import Relay, Relayed
from mhui_stream.windows.vocabulary import ItemFacts

__all__ = ["Admission", "Engine", "GlobalEngine", "ItemFacts", "Relay", "Relayed"]
