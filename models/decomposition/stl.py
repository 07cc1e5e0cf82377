"""Seasonal-trend decomposition by loess. Each value depends on later periods too."""

from statsmodels.tsa.seasonal import STL

from slopecast.models.arrays import Floats

from .components import Components


def stl(series: Floats, cycle: int) -> Components:
    """Decompose one series of at least two cycles."""
    if len(series) < 2 * cycle:
        raise ValueError(f"STL needs two cycles of {cycle} periods, and has {len(series)} periods")
    fit = STL(series, period=cycle).fit()
    return Components(fit.trend, fit.seasonal, fit.resid)
