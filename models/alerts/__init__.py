"""Alert levels, from readings at their true times. `station.replay` is the entry for one series."""
