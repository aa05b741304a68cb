"""The synthetic figures that replace whole people, and the background behind them."""
