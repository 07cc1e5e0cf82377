"""The networks, their shared layers and the one trainer. Everything here imports torch."""
