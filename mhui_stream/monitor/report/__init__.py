"""The backtest report: one HTML file."""

from mhui_stream.monitor.report.report import Report

__all__ = ["Report"]
