import pytest

from mhui_stream.job import load_job
from mhui_stream.reading.catalog import load_catalog
from mhui_stream.reading.files import Sales
from tests.reading.support import money


@pytest.fixture
def read(tmp_path):
    """Reads a text as `mine` would a file of it, and gives each basket's money."""

    def read(text, *settings, name="sales.csv"):
        (tmp_path / name).write_text(text)
        job = load_job(settings=["mine.bundles=5", *settings])
        read.sales = Sales(job, load_catalog(job), may_count=True)
        read.batches = list(read.sales.from_files([tmp_path / name]))
        return money(*read.batches)

    return read
