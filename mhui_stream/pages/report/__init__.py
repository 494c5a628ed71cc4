"""The backtest report: one HTML file."""

from mhui_stream.pages.report.report import Report

__all__ = ["Report"]
