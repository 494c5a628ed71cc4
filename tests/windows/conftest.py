import pytest

from mhui_stream.formats.state import journal, relayed
from mhui_stream.windows import ledger, publishing


@pytest.fixture
def tight_memory(monkeypatch):
    """Make tidying, chunking and splitting happen within a few records."""
    monkeypatch.setattr(ledger, "SPARE_CELLS", 20)
    monkeypatch.setattr(ledger, "SPARE_NAMES", 2)
    monkeypatch.setattr(publishing, "LONGEST_RUN", 40)
    monkeypatch.setattr(journal, "CHUNK_CELLS", 40)
    monkeypatch.setattr(journal, "SMALL_CHUNK_CELLS", 15)
    monkeypatch.setattr(journal, "SPARE_ROWS", 3)
    monkeypatch.setattr(journal, "LARGEST_RECORD", 200)
    monkeypatch.setattr(relayed, "LARGEST_RECORD", 500)
