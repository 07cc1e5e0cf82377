"""The backtest engine and the scorer."""
