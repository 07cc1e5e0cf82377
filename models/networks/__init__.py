"""The networks, their inputs, their shared layers and the one trainer."""
