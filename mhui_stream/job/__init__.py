"""A job's settings: one module for each section of the job file."""

from mhui_stream.job.job import Job
from mhui_stream.job.loading import build_job, load_job

__all__ = ["Job", "build_job", "load_job"]
