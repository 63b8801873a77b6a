"""The every-object job before people: its questions, and the process that learns behind them."""
