"""The first paper's experiments."""

from functools import partial

from slopecast.models.studies.plan import SEEDS, Experiment, Study

from .comparison import NETWORKS, comparison, complexity
from .fits import PROPOSED, planned_fits
from .interpretation import interpretation
from .repeats import FRACTIONS, origins, seeds, uncertainty
from .stresses import ablation, ablation_fits, robustness, robustness_fits

STUDY = Study(
    "Attention-MoE",
    (
        "The retrospective protocol is the paper's. It interpolates the whole monthly record to "
        "weeks, trains on the first 80% and forecasts each later week from the weeks before it. "
        "Those inputs are drawn towards the next monthly reading, so they hold the future, and "
        "the targets are interpolated too. As the paper says, its figures do not describe a "
        "forecast in real time.",
        "The operational protocol trains on the months of the same period, and forecasts each "
        "later reading a month ahead, from only what was known then. It is scored on real "
        "readings.",
        "R² of cumulative displacement is close to 1 for any model. Read skill instead, which is "
        "1 - RMSE / the RMSE of no change, and compare each model with the naive rules beside it.",
    ),
    (
        Experiment(
            "comparison",
            "Against the baselines",
            comparison,
            partial(planned_fits, models=(*NETWORKS, "arima")),
        ),
        Experiment(
            "complexity", "Size and speed", complexity, partial(planned_fits, models=NETWORKS)
        ),
        Experiment(
            "seeds",
            "Five seeds, paired with the TCN",
            seeds,
            partial(planned_fits, models=(PROPOSED, "tcn"), seeds=SEEDS),
        ),
        Experiment(
            "origins",
            "Training on 60 to 80% of the record",
            origins,
            partial(planned_fits, fractions=FRACTIONS),
        ),
        Experiment(
            "uncertainty",
            "The seed ensemble's interval",
            uncertainty,
            partial(planned_fits, seeds=SEEDS),
        ),
        Experiment("ablation", "Ablation", ablation, ablation_fits),
        Experiment(
            "robustness", "Missing and late hydrological input", robustness, robustness_fits
        ),
        Experiment("interpretation", "Branch weights, NDVI and rain", interpretation, planned_fits),
    ),
)
