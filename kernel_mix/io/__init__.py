"""Files as labs and portals write them, read into frames and cohorts."""

from kernel_mix.io.cohort import Cohort, FileSummary, read_cohort
from kernel_mix.io.model_file import load_model, save_model
from kernel_mix.io.readers import read_gmt, read_labels, read_view
from kernel_mix.io.source import FileError, Source

__all__ = [
    "Cohort",
    "FileError",
    "FileSummary",
    "Source",
    "load_model",
    "read_cohort",
    "read_gmt",
    "read_labels",
    "read_view",
    "save_model",
]
