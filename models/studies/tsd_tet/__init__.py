"""The second paper's study: TSD, hydrological factors, and TET against its rivals."""

from slopecast.models.studies.plan import Experiment, Study

from . import components, decomposition, factors, horizon, small_sample
from .split import rival_fits

STUDY = Study(
    "TSD-TET study",
    (
        "Monthly displacement is split into a trend, a periodic part and a random part (TSD). "
        "A network (TET) forecasts each part, and the forecasts are summed.",
        "The retrospective protocol is the paper's: it decomposes the whole record before it "
        "splits it, so every input holds something of the months to come. The operational "
        "protocol uses only what was known at each origin. Both are scored on the same real "
        "readings, beside naive rules. R² of cumulative displacement flatters any model, so read "
        "the RMSE and the skill.",
    ),
    (
        Experiment("decomposition", "TSD, EMD and VMD", decomposition.evaluate),
        Experiment("factors", "Factors and their associations", factors.evaluate),
        Experiment("components", "One month ahead, part by part", components.evaluate, rival_fits),
        Experiment("horizon", "Long horizons", horizon.evaluate, rival_fits),
        Experiment("small-sample", "Small training sets", small_sample.evaluate, small_sample.fits),
    ),
)
