"""Every model by name. Nothing is imported until a model is built, so torch loads only for work."""

from dataclasses import dataclass
from importlib import import_module

from .base import Forecaster

Option = bool | int | float | str


@dataclass(frozen=True)
class RegistryEntry:
    """Where a model lives in this package, and how it learns."""

    module: str
    class_name: str
    # It is fitted each 1 January, rather than working from the history at every origin.
    trained: bool = False
    # It is fitted once per seed, on a GPU where there is one, and takes a `size` option.
    network: bool = False
    # Its relative weight in `issued` before any of its errors are known.
    prior_weight: float = 0.2
    # The optional extra that it needs, which is named after the module that it installs.
    extra: str | None = None


REGISTRY = {
    "no_change": RegistryEntry("naive", "NoChange"),
    "last_increment": RegistryEntry("naive", "LastIncrement"),
    "drift": RegistryEntry("naive", "Drift"),
    "seasonal": RegistryEntry("naive", "Seasonal"),
    "creep": RegistryEntry("movement", "Creep", prior_weight=1.0),
    "persistence": RegistryEntry("movement", "Persistence", prior_weight=1.0),
    "seasonal_mean": RegistryEntry("movement", "SeasonalMean", prior_weight=1.0),
    "response": RegistryEntry("response.forecaster", "HydrologicalResponse", prior_weight=4.0),
    "chronos": RegistryEntry("chronos", "Chronos", prior_weight=1.0, extra="chronos"),
    "arima": RegistryEntry("arima", "Arima", trained=True),
    "attention_moe": RegistryEntry("attention_moe", "AttentionMoe", trained=True, network=True),
    "tsd_tet": RegistryEntry("tsd_tet", "TsdTet", trained=True, network=True),
    "lstm": RegistryEntry("baselines", "Lstm", trained=True, network=True),
    "gru": RegistryEntry("baselines", "Gru", trained=True, network=True),
    "tcn": RegistryEntry("baselines", "Tcn", trained=True, network=True),
    "transformer": RegistryEntry("baselines", "Transformer", trained=True, network=True),
    "informer": RegistryEntry("baselines", "Informer", trained=True, network=True),
    "autoformer": RegistryEntry("baselines", "Autoformer", trained=True, network=True),
}
NAIVE_RULES = ("no_change", "last_increment", "drift", "seasonal")
DEFAULT_MODELS = (
    *NAIVE_RULES,
    "creep",
    "persistence",
    "seasonal_mean",
    "response",
    "arima",
    "attention_moe",
    "tsd_tet",
)
ISSUED = "issued"
CHRONOS_MODEL = "amazon/chronos-2"


@dataclass(frozen=True)
class Model:
    """A registry name, and the keyword arguments of its forecaster."""

    name: str
    options: tuple[tuple[str, Option], ...] = ()

    @classmethod
    def of(cls, name: str, /, **options: Option) -> "Model":
        """The model with these options. Their order makes no difference."""
        return cls(name, tuple(sorted(options.items())))

    @property
    def entry(self) -> RegistryEntry:
        """Its line in `REGISTRY`."""
        return REGISTRY[self.name]

    @property
    def module(self) -> str:
        """The full name of the module that holds its forecaster."""
        return f"{__package__}.{self.entry.module}"

    def preload(self) -> None:
        """Import its module, so that a worker is ready when the work arrives."""
        import_module(self.module)

    def build(self) -> Forecaster:
        """Its forecaster, which has learnt nothing yet."""
        forecaster: type[Forecaster] = getattr(import_module(self.module), self.entry.class_name)
        return forecaster(**dict(self.options))
