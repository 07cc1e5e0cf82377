"""The hydrological response model: the drivers to come, their features, and the fit."""
