"""The second paper's model: TSD, one network for each of the three parts, and their sum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from torch import nn

from slopecast.models.arrays import Floats, Integers, Weights
from slopecast.models.decomposition.components import Components
from slopecast.models.decomposition.factors import Signals, decomposed_signals, parts_of
from slopecast.models.decomposition.tsd import one_sided_tsd, tsd
from slopecast.models.networks.samples import Scaler, futures, prefixed, unprefixed
from slopecast.models.networks.tet import EncoderDecoder, StackedLstm, Tet
from slopecast.models.networks.tet_inputs import LAGS, extended, part_windows, selected_channels
from slopecast.models.networks.trainer import Hyperparameters, Job, infer, load
from slopecast.models.record.history import History

from .base import Predictor
from .network import NetworkForecaster, PreparedFit

# From a history and a horizon to each part's change in mm since the origin, (stations, horizon).
PartsPredictor = Callable[[History, int], Components]

_LEAST_SAMPLES = 8
_STILL_MM = 1e-9


@dataclass(frozen=True)
class _PartDesign:
    network: Callable[..., nn.Module]
    shape: dict[str, int]
    window: int
    hyperparameters: Hyperparameters


_PAPER_SHAPE = {"width": 512, "heads": 6, "layers": 2}
_PAPER = Hyperparameters(
    10, 1, 1e-4, weight_decay=0.0, max_steps=3000, anneal=False, clip_gradients=False
)
_COMPACT_SHAPE = {"width": 16, "heads": 2, "layers": 1}
_COMPACT = Hyperparameters(45, 64, 5e-3, max_steps=45)
_DESIGNS = {
    ("tet", "paper"): _PartDesign(Tet, _PAPER_SHAPE, 6, _PAPER),
    ("transformer", "paper"): _PartDesign(
        EncoderDecoder, _PAPER_SHAPE, 6, replace(_PAPER, batch_size=2)
    ),
    ("lstm", "paper"): _PartDesign(
        StackedLstm, {"width": 64, "layers": 2}, 4, replace(_PAPER, learning_rate=5e-3)
    ),
    ("tet", "compact"): _PartDesign(Tet, _COMPACT_SHAPE, 6, _COMPACT),
    ("transformer", "compact"): _PartDesign(EncoderDecoder, _COMPACT_SHAPE, 6, _COMPACT),
    ("lstm", "compact"): _PartDesign(StackedLstm, {"width": 16, "layers": 1}, 4, _COMPACT),
}


@dataclass(frozen=True)
class TsdTet(NetworkForecaster):
    """Stations are pooled. Past the horizon that it was fitted for, it feeds on its own forecasts.

    Each period is decomposed as it was when it was the newest, unless `History.precomputed` holds a
    study's whole-record decomposition.
    """

    # The paper's rivals take TET's place, and all else stays the same.
    network: Literal["tet", "transformer", "lstm"] = "tet"
    # The last periods of the history only choose the best epoch.
    validation_periods: int = 0
    # Learn from this many of the latest samples, or from all if 0.
    samples: int = 0

    def prepare(self, history: History, horizon: int, seed: int) -> PreparedFit:
        """One job for each part. A sample is a station at an origin.

        Validation samples follow the training ones. They shape no scaler, no choice of factors
        and no training target.
        """
        training_history = history[: len(history) - self.validation_periods]
        training = usable_samples(training_history)[:, -self.samples :]
        training_count = training.shape[1]
        if training_count < _LEAST_SAMPLES:
            return PreparedFit({}, {})
        usable = usable_samples(history)
        validation = usable[:, usable[0] >= len(training_history) - 1]
        origins, stations = np.hstack([training, validation])
        periods, rows = np.unique(origins, return_inverse=True)
        scale_mm = _scale_mm(training_history[origins[0] - 1 :])
        changes = _changes_mm(training_history, training, horizon)
        if validation.size:
            changes = np.concatenate([changes, _changes_mm(history, validation, horizon)])

        signals = history_signals(history)
        held_out = 1 - training_count / len(origins)
        settings = replace(self._design.hyperparameters, validation_fraction=held_out)
        scales = dict(zip(history.stations, scale_mm[:, None], strict=True))
        statistics = {"horizon": np.array([horizon]), **prefixed("scale_mm", scales)}
        jobs = {}
        for place, part in enumerate(Components._fields):
            inputs = part_windows(signals, part, periods, self._design.window, scale_mm)
            inputs = inputs[rows, stations]
            targets = changes[..., place] / scale_mm[stations, None]
            selected = selected_channels(part, inputs[:training_count])
            # A scaler gives zero for a channel that it never saw.
            input_scaler = Scaler.fit(np.where(selected, inputs[:training_count], np.nan))
            target_scaler = Scaler.fit(targets[:training_count, :, None])
            statistics |= prefixed(f"{part}_inputs", vars(input_scaler))
            statistics |= prefixed(f"{part}_targets", vars(target_scaler))
            scaled = np.where(np.isnan(targets), np.nan, target_scaler(targets))
            build = self._build(inputs.shape[-1], horizon)
            jobs[part] = Job(build, input_scaler(inputs), scaled, settings, seed)
        return PreparedFit(statistics, jobs)

    def predictor(self, weights: Weights) -> Predictor:
        predict_parts = self.parts_predictor(weights)

        def predict(history: History, horizon: int) -> Floats:
            moved = np.sum(predict_parts(history, horizon), axis=0)
            return history.extend(np.diff(moved, prepend=0.0))

        return predict

    def parts_predictor(self, weights: Weights) -> PartsPredictor:
        """Like `predictor`, but it gives the three parts and not their sum."""
        steps = {part: self._part_step(weights, part) for part in Components._fields}
        scales = unprefixed("scale_mm", weights)
        fitted_horizon = int(weights["horizon"][0])

        def predict(history: History, horizon: int) -> Components:
            cycle = history.periods_per_year
            needed = self._design.window + LAGS
            signals = history_signals(history, needed + cycle * (horizon > fitted_horizon))
            origin = len(signals["trend"]) - 1
            scale_mm = _scale_mm(history)
            for column, station in enumerate(history.stations):
                scale_mm[column] = scales.get(station, scale_mm[column]).item()
            for _ in range(0, horizon, fitted_horizon):
                changes = {part: step(signals, scale_mm) for part, step in steps.items()}
                signals = extended(signals, changes, cycle)
            ahead = slice(origin + 1, origin + 1 + horizon)
            return Components(*((part[ahead] - part[origin]).T for part in parts_of(signals)))

        return predict

    def _part_step(self, weights: Weights, part: str) -> Callable[[Signals, Floats], Floats]:
        """From signals and stations' scales to a part's next changes, (stations, horizon)."""
        input_scaler = Scaler(**unprefixed(f"{part}_inputs", weights))
        target_scaler = Scaler(**unprefixed(f"{part}_targets", weights))
        build = self._build(len(input_scaler.mean), int(weights["horizon"][0]))
        network = load(build, unprefixed(part, weights))

        def step(signals: Signals, scale_mm: Floats) -> Floats:
            newest = np.array([len(signals[part]) - 1])
            inputs = part_windows(signals, part, newest, self._design.window, scale_mm)[0]
            targets = target_scaler.undo(infer(network, input_scaler(inputs)))
            return targets * scale_mm[:, None]

        return step

    def _build(self, channels: int, horizon: int) -> Callable[[], nn.Module]:
        return partial(self._design.network, channels, horizon, **self._design.shape)

    @property
    def _design(self) -> _PartDesign:
        return _DESIGNS[self.network, self.size]


def history_signals(history: History, last: int | None = None) -> Signals:
    """What the networks read: a study's precomputed signals, or else one-sided ones.

    Only the `last` periods of the one-sided ones are worked out, if that is given.
    """
    return _precomputed_signals(history) or decomposed_signals(
        history, partial(one_sided_tsd, last=last)
    )


def usable_samples(history: History) -> Integers:
    """Origins and stations, (2, samples): a reading, with known movement before and after it."""
    moved = np.isfinite(history.increments_mm)
    return np.argwhere(np.isfinite(history.displacement_mm[:-1]) & moved[:-1] & moved[1:]).T


def _precomputed_signals(history: History) -> Signals:
    return history.precomputed if "periodic" in history.precomputed else {}


def _changes_mm(history: History, samples: Integers, horizon: int) -> Floats:
    """What the networks learn: each part's change in each period, (samples, horizon, parts).

    These come from the history as a whole. One-sided parts swing against each other as they are
    revised, and three networks that each chased such swings would not cancel them.
    """
    parts = np.stack(
        parts_of(_precomputed_signals(history) or decomposed_signals(history, tsd)), axis=-1
    )
    changes = np.diff(parts, axis=0, prepend=np.nan)
    changes[np.isnan(history.increments_mm)] = np.nan
    origins, stations = samples
    periods, rows = np.unique(origins, return_inverse=True)
    return futures(changes, periods, horizon)[rows, :, stations]


def _scale_mm(history: History) -> Floats:
    """Each station's unit of movement, which lets fast and slow ones share a network."""
    return np.where(history.rms_increment_mm > _STILL_MM, history.rms_increment_mm, 1.0)
