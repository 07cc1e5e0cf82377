"""The second paper's model: TSD, one network for each of the three parts, and their sum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from torch import nn

from slopecast.models.arrays import Floats, Integers, Weights
from slopecast.models.decomposition.components import Components
from slopecast.models.decomposition.factors import Signals, parts_of, signals
from slopecast.models.decomposition.inputs import LAGS, continued, part_windows, selected_channels
from slopecast.models.decomposition.tsd import one_sided_tsd, tsd
from slopecast.models.networks.samples import Scaler, futures, prefixed, within
from slopecast.models.networks.tet import EncoderDecoder, StackedLstm, Tet
from slopecast.models.networks.trainer import Job, Training, infer, load
from slopecast.models.record.history import History

from .base import Predictor
from .network import Lesson, NetworkForecaster

# From a history and a horizon to each part's change since the origin, (stations, horizon).
PartsPredictor = Callable[[History, int], Components]

_LEAST_SAMPLES = 8
_STILL_MM = 1e-9


@dataclass(frozen=True)
class _Design:
    network: Callable[..., nn.Module]
    shape: dict[str, int]
    window: int
    training: Training


_PAPER_SHAPE = {"width": 512, "heads": 6, "layers": 2}
_PAPER = Training(10, 1, 1e-4, weight_decay=0.0, max_steps=3000, anneal=False, clip_gradients=False)
_COMPACT_SHAPE = {"width": 16, "heads": 2, "layers": 1}
_COMPACT = Training(45, 64, 5e-3, max_steps=45)
_DESIGNS = {
    ("tet", "paper"): _Design(Tet, _PAPER_SHAPE, 6, _PAPER),
    ("transformer", "paper"): _Design(
        EncoderDecoder, _PAPER_SHAPE, 6, replace(_PAPER, batch_size=2)
    ),
    ("lstm", "paper"): _Design(
        StackedLstm, {"width": 64, "layers": 2}, 4, replace(_PAPER, learning_rate=5e-3)
    ),
    ("tet", "compact"): _Design(Tet, _COMPACT_SHAPE, 6, _COMPACT),
    ("transformer", "compact"): _Design(EncoderDecoder, _COMPACT_SHAPE, 6, _COMPACT),
    ("lstm", "compact"): _Design(StackedLstm, {"width": 16, "layers": 1}, 4, _COMPACT),
}


@dataclass(frozen=True)
class TsdTet(NetworkForecaster):
    """Stations are pooled. Past the horizon that it was fitted for, it feeds on its own forecasts.

    Each period is decomposed as it was when it was the newest, unless `History.given` holds a
    study's whole-record decomposition.
    """

    # The paper's rivals take TET's place, and all else stays the same.
    network: Literal["tet", "transformer", "lstm"] = "tet"
    # The last periods of the history only choose the best epoch.
    validation_periods: int = 0
    # Learn from this many of the latest samples, or from all if 0.
    samples: int = 0

    def lesson(self, history: History, horizon: int, seed: int) -> Lesson:
        training_history = history[: len(history) - self.validation_periods]
        learning = training_samples(training_history)[:, -self.samples :]
        learnt = learning.shape[1]
        if learnt < _LEAST_SAMPLES:
            return Lesson({}, {})
        every = training_samples(history)
        validation = every[:, every[0] >= len(training_history) - 1]
        origins, stations = np.hstack([learning, validation])
        periods, rows = np.unique(origins, return_inverse=True)
        scale_mm = _scale_mm(training_history[origins[0] - 1 :])
        changes = _changes_mm(training_history, learning, horizon)
        if validation.size:
            changes = np.concatenate([changes, _changes_mm(history, validation, horizon)])

        found = history_signals(history)
        training = replace(self._design.training, validation_fraction=1 - learnt / len(origins))
        scales = dict(zip(history.stations, scale_mm[:, None], strict=True))
        statistics = {"horizon": np.array([horizon]), **prefixed("scale_mm", scales)}
        jobs = {}
        for place, part in enumerate(Components._fields):
            inputs = part_windows(found, part, periods, self._design.window, scale_mm)
            inputs = inputs[rows, stations]
            targets = changes[..., place] / scale_mm[stations, None]
            kept = selected_channels(part, inputs[:learnt])
            # A scaler silences a channel that it never saw.
            input_scaler = Scaler.fit(np.where(kept, inputs[:learnt], np.nan))
            target_scaler = Scaler.fit(targets[:learnt, :, None])
            statistics |= prefixed(f"{part}_inputs", vars(input_scaler))
            statistics |= prefixed(f"{part}_targets", vars(target_scaler))
            scaled = np.where(np.isnan(targets), np.nan, target_scaler(targets))
            build = self._build(inputs.shape[-1], horizon)
            jobs[part] = Job(build, [input_scaler(inputs)], scaled, training, seed)
        return Lesson(statistics, jobs)

    def predictor(self, weights: Weights) -> Predictor:
        predict_parts = self.parts_predictor(weights)

        def predict(history: History, horizon: int) -> Floats:
            moved = np.sum(predict_parts(history, horizon), axis=0)
            return history.extend(np.diff(moved, prepend=0.0))

        return predict

    def parts_predictor(self, weights: Weights) -> PartsPredictor:
        steps = {part: self._part_step(weights, part) for part in Components._fields}
        scales = within("scale_mm", weights)
        fitted_horizon = int(weights["horizon"][0])

        def predict(history: History, horizon: int) -> Components:
            cycle = history.periods_per_year
            needed = self._design.window + LAGS
            found = history_signals(history, needed + cycle * (horizon > fitted_horizon))
            origin = len(found["trend"]) - 1
            scale_mm = _scale_mm(history)
            for column, station in enumerate(history.stations):
                scale_mm[column] = scales.get(station, scale_mm[column]).item()
            for _ in range(0, horizon, fitted_horizon):
                changes = {part: step(found, scale_mm) for part, step in steps.items()}
                found = continued(found, changes, cycle)
            ahead = slice(origin + 1, origin + 1 + horizon)
            return Components(*((part[ahead] - part[origin]).T for part in parts_of(found)))

        return predict

    def _part_step(self, weights: Weights, part: str) -> Callable[[Signals, Floats], Floats]:
        input_scaler = Scaler(**within(f"{part}_inputs", weights))
        target_scaler = Scaler(**within(f"{part}_targets", weights))
        build = self._build(len(input_scaler.mean), int(weights["horizon"][0]))
        network = load(build, within(part, weights))

        def step(found: Signals, scale_mm: Floats) -> Floats:
            newest = np.array([len(found[part]) - 1])
            inputs = part_windows(found, part, newest, self._design.window, scale_mm)[0]
            targets = target_scaler.undo(infer(network, [input_scaler(inputs)]))
            return targets * scale_mm[:, None]

        return step

    def _build(self, channels: int, horizon: int) -> Callable[[], nn.Module]:
        return partial(self._design.network, channels, horizon, **self._design.shape)

    @property
    def _design(self) -> _Design:
        return _DESIGNS[self.network, self.size]


def history_signals(history: History, last: int | None = None) -> Signals:
    """What the networks read: a study's given decomposition, or else the one-sided one."""
    return _given(history) or signals(history, partial(one_sided_tsd, last=last))


def training_samples(history: History) -> Integers:
    """Origins and stations, (2, samples): a reading, with known movement before and after it."""
    moved = np.isfinite(history.increments_mm)
    return np.argwhere(np.isfinite(history.displacement_mm[:-1]) & moved[:-1] & moved[1:]).T


def _given(history: History) -> Signals:
    return history.given if "periodic" in history.given else {}


def _changes_mm(history: History, samples: Integers, horizon: int) -> Floats:
    """What the networks learn: each part's change in each period, (samples, horizon, parts).

    These come from the history as a whole. One-sided parts swing against each other as they are
    revised, and three networks that each chased such swings would not cancel them.
    """
    parts = np.stack(parts_of(_given(history) or signals(history, tsd)), axis=-1)
    changes = np.diff(parts, axis=0, prepend=np.nan)
    changes[np.isnan(history.increments_mm)] = np.nan
    origins, stations = samples
    periods, rows = np.unique(origins, return_inverse=True)
    return futures(changes, periods, horizon)[rows, :, stations]


def _scale_mm(history: History) -> Floats:
    """Each station's unit of movement, which lets fast and slow ones share a network."""
    return np.where(history.rms_increment_mm > _STILL_MM, history.rms_increment_mm, 1.0)
