"""Works out a job's `[input]` from a sample of its records or from its files, for `init`."""

from mhui_stream.reading.survey.proposal import Proposal
from mhui_stream.reading.survey.trials import SAMPLED, Yield, survey_files, survey_records

__all__ = ["SAMPLED", "Proposal", "Yield", "survey_files", "survey_records"]
