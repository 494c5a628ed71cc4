"""Loads a job's catalog."""

from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.reading.products import Catalog

__all__ = ["Catalog", "load_catalog"]


def load_catalog(job: Job) -> Catalog:
    """Read `input.catalog`; the catalog is empty if the job has none."""
    catalog = Catalog()
    if job.input.catalog is not None:
        from mhui_stream.reading.files.tables.catalogs import read_catalog  # Polars takes a while to import

        catalog = read_catalog(job.input.catalog, job)
    if (job.mine.level == "category" or job.mine.across) and not catalog.categories:
        raise JobError(
            f"mine.{'across' if job.mine.across else 'level'} needs each item's category. Set "
            "input.catalog to a table with the columns item and category, or name those in "
            '[input.catalog_fields]. A file of sales will do, with input.catalog_fields.price = ""'
        )
    return catalog
