"""How stages run: keys, workers, the training pool and events."""
