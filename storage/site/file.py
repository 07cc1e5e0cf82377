"""The site file: one landslide, its sources and its settings."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from slopecast.models.forecasters.registry import (
    CHRONOS_MODEL,
    DEFAULT_MODELS,
    ISSUED,
    NAIVE_RULES,
    REGISTRY,
    Model,
)
from slopecast.models.record.drivers import DRIVERS, Driver
from slopecast.models.record.periods import Step
from slopecast.storage.errors import InputError
from slopecast.storage.store.lock import writing
from slopecast.storage.store.store import Store

from .alerts import AlertSettings
from .ndvi import NdviSource
from .notify import Receiver, distinct_receivers
from .scenarios import ScenarioSource
from .section import Section
from .tables import (
    DisplacementSource,
    GroundwaterSource,
    RainfallSource,
    ReservoirSource,
    TableSource,
    TimeZone,
)


def check_model_names(names: list[str]) -> None:
    """Refuse a name given with `--models` that is neither `issued` nor an installed model."""
    try:
        for name in set(names) - {ISSUED}:
            _registered(name)
    except ValueError as error:
        raise InputError(f"--models: {error}.") from None


def _registered(name: str) -> str:
    if name not in REGISTRY:
        raise ValueError(f"there is no model `{name}`. Choose from {', '.join(REGISTRY)}")
    if (extra := REGISTRY[name].extra) and not find_spec(extra):
        raise ValueError(f'`{name}` needs an extra. In the clone, run `pip install ".[{extra}]"`')
    return name


class ModelSettings(Section):
    """Which models are run, and how the networks are trained."""

    models: list[Annotated[str, AfterValidator(_registered)]] = Field(
        list(DEFAULT_MODELS),
        description="The models that `issued` draws on. The naive rules are always among them.",
    )
    size: Literal["compact", "paper"] = Field("compact", description="The size of the networks.")
    seeds: list[Annotated[int, Field(ge=0)]] = Field(
        [42, 2024], min_length=1, description="A network is trained once per seed, and averaged."
    )
    chronos_model: str = Field(
        CHRONOS_MODEL,
        description="For `chronos`: a name on the Hugging Face hub, or a folder's absolute path.",
    )

    def model(self, name: str) -> Model:
        """The model of this name, with the options that these settings give it."""
        if name == "chronos":
            return Model.of(name, source=self.chronos_model)
        return Model.of(name, size=self.size) if REGISTRY[name].network else Model(name)

    @property
    def members(self) -> list[str]:
        """The names of all the models that `issued` draws on."""
        return list(dict.fromkeys([*NAIVE_RULES, *self.models]))

    def ensembles(self, names: list[str]) -> list[list[str]]:
        """The site's members, and apart from them any other of these models, to be backtested.

        The others get their intervals in an ensemble of their own, so `issued` stays as it is.
        """
        check_model_names(names)
        others = [name for name in names if name not in (ISSUED, *self.members)]
        return [self.members, [*NAIVE_RULES, *others]] if others else [self.members]


class Schedule(Section):
    """When a deployed refresh runs, besides whenever data lands."""

    cron: str = Field("0 6 1 * *", description="Minute, hour, day, month and weekday.")
    timezone: TimeZone = Field("UTC", description="An IANA name, such as `Asia/Shanghai`.")
    settle_s: float = Field(
        15.0, ge=10, description="How long the sources must rest before landed data starts a run."
    )
    poll_s: float = Field(900.0, gt=0, description="How often sources at a URL are looked at.")

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        try:
            CronSim(cron, datetime.min)
        except CronSimError as error:
            raise ValueError(f"{error}. Write five fields, such as `0 6 1 * *`") from None
        return cron


class Site(Section):
    """Every setting of one landslide."""

    name: str = Field(
        pattern=r"^\w([\w .-]*\w)?$",
        max_length=80,
        description="Letters, digits, spaces, `.`, `-` and `_`. It names the folder in the store.",
    )
    step: Step = Field("month", description="The period that readings are aligned to.")
    horizon: int = Field(6, ge=1, le=60, description="How many periods ahead to forecast.")
    synthetic: bool = Field(False, description="Label every report as made from synthetic data.")
    displacement: DisplacementSource
    rainfall: RainfallSource | None = None
    reservoir_level: ReservoirSource | None = None
    groundwater_level: GroundwaterSource | None = None
    ndvi: NdviSource | None = None
    training: ModelSettings = ModelSettings()
    alerts: AlertSettings = AlertSettings()
    scenarios: dict[str, ScenarioSource] = Field(default_factory=dict)
    schedule: Schedule = Schedule()
    notify: Annotated[list[Receiver], AfterValidator(distinct_receivers)] = Field([])

    @property
    def drivers(self) -> dict[Driver, TableSource]:
        """The drivers that the site has a table for."""
        return {driver: source for driver in DRIVERS if (source := getattr(self, driver.name))}


def open_site(path: str | Path, as_of: date | None = None) -> tuple[Site, Store]:
    """Read a site file, or the `site.toml` in a folder, and find its store."""
    file = site_file(path)
    try:
        content = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{file}: {error.strerror}. Give the path of a site file; `slopecast init` writes one."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file}: {error}. Put text in quotes, and write paths with / rather than \\."
        ) from None
    site = parse_site(content, file.parent, str(file))
    return site, Store(f"{store_root(file)}/{site.name}", as_of, file)


def parse_site(content: dict[str, Any], folder: Path, origin: str) -> Site:
    """Check a site's settings. Paths are relative to `folder`, and errors name `origin`."""
    try:
        return Site.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        messages = [f"{origin}: {_explain(mistake)}" for mistake in error.errors()]
        raise InputError("\n".join(messages)) from None


def namesakes(paths: Iterable[str | Path]) -> dict[str, str]:
    """Each site that takes an earlier one's name, and so its store and events, with the remedy."""
    first: dict[str, str | Path] = {}
    refused = {}
    for path in paths:
        with suppress(InputError):
            site, store = open_site(path)
            store.manifest()  # A site that its store refuses must not keep the owner out.
            if (earlier := first.setdefault(site.name, path)) != path:
                refused[str(path)] = f"{path} has the `name` of {earlier}. Give each its own."
    return refused


def record_move(path: str | Path) -> Store:
    """Give a site its store back after the site file was moved or renamed. Returns the store."""
    site, store = open_site(path)
    if not (owner := store.owner()):
        raise InputError(f"{store.url} belongs to no site yet. Run `slopecast refresh`.")
    former = Path(owner.site_file)
    if former.exists() and not former.samefile(site_file(path)) and site_name(former) == site.name:
        raise InputError(
            f"{former} is still there, and {store.url} belongs to it. Remove or rename that file "
            "if it is an old copy of this site. Otherwise give this site another `name`."
        )
    with writing(Store(store.url)):
        store.claim()
    return store


def site_name(path: str | Path) -> str:
    """A name to report a run under, even if its site file cannot be read."""
    try:
        return open_site(path)[0].name
    except InputError:
        store = store_of_broken_site(path)
        return store.url.rpartition("/")[2] if store else site_file(path).parent.name


def store_of_broken_site(path: str | Path) -> Store | None:
    """The store that belongs to a site file which cannot be read, if it ever published."""
    file = site_file(path)
    with suppress(InputError, OSError):
        root = Store(store_root(file))
        names = [
            folder.rstrip("/").rpartition("/")[2] for folder in root.files.ls(root.root, False)
        ]
        stores = [Store(f"{root.url}/{name}", site_file=file) for name in names]
        # A site that was renamed has left an older store behind.
        owned = [store for store in stores if store.is_claimed_by_its_site()]
        return max(owned, key=lambda store: store.manifest().last_published_at, default=None)
    return None


def store_root(file: Path) -> str:
    """The folder or URL that holds the stores: `SLOPECAST_STORE`, or `store/` beside the file."""
    root = os.environ.get("SLOPECAST_STORE") or str(file.parent / "store")
    if "://" not in root:
        return str(Path(root).expanduser().resolve())
    if "@" in root or "?" in root:
        # The store's address is shown in logs and in runs' parameters.
        raise InputError(
            "SLOPECAST_STORE must hold no credentials or options. Give those to fsspec through "
            "the environment, as AWS_ACCESS_KEY_ID or FSSPEC_S3_ENDPOINT_URL."
        )
    return root.rstrip("/")


def site_file(path: str | Path) -> Path:
    """The absolute path of a site file that is given by its own path or by its folder's."""
    file = Path(path).expanduser().absolute()
    return file / "site.toml" if file.is_dir() else file


def sections_of(annotation: Any) -> list[type[BaseModel]]:
    """The sections that a field's type names, however it is wrapped."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for argument in get_args(annotation) for section in sections_of(argument)]


def _explain(error: ErrorDetails) -> str:
    setting = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"`{setting}` is missing. Add it."
    if (setting, error["type"]) == ("name", "string_pattern_mismatch"):
        return "`name`: write letters and digits, with only spaces, `.`, `-` or `_` between them."
    if error["type"] in ("int_type", "float_type", "bool_type") and isinstance(error["input"], str):
        return f"`{setting}`: {error['msg']}, without quotes."
    if (setting, error["type"]) == ("notify", "list_type"):
        return "`notify`: write `[[notify]]`, with double brackets, above each receiver."
    if error["type"] != "extra_forbidden":
        return f"`{setting}`: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
    section: type[BaseModel] = Site
    for part in error["loc"][:-1]:
        if field := section.model_fields.get(str(part)):
            section = next(iter(sections_of(field.annotation)), section)
    known = list(section.model_fields)
    close = difflib.get_close_matches(str(error["loc"][-1]), known, n=1)
    remedy = f"Did you mean `{close[0]}`?" if close else f"Those here are {', '.join(known)}."
    return f"`{setting}` is not a setting. {remedy}"
