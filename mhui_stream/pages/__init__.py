"""The live page and the backtest report."""
