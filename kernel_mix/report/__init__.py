"""The report of ``kernel-mix fit``: one page, its figures, and their numbers."""

from kernel_mix.report.analysis import Analysis
from kernel_mix.report.folder import FILES, PAGE, require_extras, write_report

__all__ = ["FILES", "PAGE", "Analysis", "require_extras", "write_report"]
