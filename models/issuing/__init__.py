"""From the members' forecasts to the one that is issued: weights, intervals and scenarios."""
