"""Loads a job's catalog."""

from mhui_stream.job import Job
from mhui_stream.reading.products import Catalog

__all__ = ["Catalog", "load_catalog"]


def load_catalog(job: Job) -> Catalog:
    """Read `input.catalog`; the catalog is empty if the job has none."""
    if job.input.catalog is None:
        return Catalog()
    from mhui_stream.reading.files.tables.catalogs import read_catalog  # imports Polars, which takes a while

    return read_catalog(job.input.catalog, job)
