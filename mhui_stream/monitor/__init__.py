"""What people look at: health, metrics, the live page and the backtest report."""
