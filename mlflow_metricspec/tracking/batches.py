"""A result's metrics and params, sent in order of worth and in batches that the store takes."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mlflow import MlflowException
from mlflow.entities import Metric, Param

from ..core.errors import quote_values
from ..result.model import RESULT_FILE, Result
from . import entries, inputs
from .compat import backend
from .connection import cause_of, is_over_a_limit, is_refusal
from .destination import Destination
from .names import stepped_keys

logger = logging.getLogger("mlflow_metricspec")

_POINTS = (1000, 200)  # in one batch: the most that MLflow takes, and what hosted backends do
_PARAMS = 100

Series = Sequence[Any]
"""The points of one key, up to a batch. They travel together, so that a store's limit never cuts a curve short."""


def log_numbers(client: Any, run: Any, result: Result, to: Destination, final_steps: Mapping[str, int]) -> None:
    """Add those that the run lacks. What is past a limit of the store stays in the result, with a warning."""
    of_data = inputs.link_dataset(client, run, to, result.data.rows + result.data.dropped)
    of_model = inputs.link_model(client, run, to.model_id)
    stepped, headline = stepped_keys(run, result, to.prefix), entries.headline_metrics(result, to.prefix)
    sender = _Sender(client, run, final_steps)
    if stale := sorted(stepped.intersection(run.data.metrics) - headline.keys()):
        logger.warning(
            "%s is now undefined, so the runs table shows its value at an earlier step.", quote_values(stale)
        )
    if not (of_model and sender.send_linked(sender.lacking(headline, of_data | of_model))):
        sender.send(sender.lacking(headline, of_data), sizes=(*_POINTS, 1))
    sender.send_params(entries.params(result, to.prefix))
    sender.send(sender.lacking(entries.overall_metrics(result, to.prefix), of_data))
    # `log_model` copies every step 0 of its run to the model, where the start of a ROC curve reads as an AUC.
    awaits_model = to.unlogged_model and not to.own_run and inputs.HAS_LOGGED_MODELS
    sender.send(sender.lacking_points(entries.curves(result, to.prefix, from_zero=not awaits_model)))
    sender.send(sender.lacking(entries.slice_metrics(result, to.prefix), of_data))
    if sender.refused:
        logger.warning(
            "The store took all but %s of the metrics and params, which are in %s and the report: %s. It said: %s",
            *(f"{len(sender.refused):,}", RESULT_FILE, quote_values(sender.refused, 3), sender.cause),
        )


def now() -> int:
    return int(time.time() * 1000)


def choose_final_steps(run: Any, result: Result, prefix: str | None) -> dict[str, int]:
    """The runs table shows the value at the highest step."""
    keys = stepped_keys(run, result, prefix)
    steps = [point.step for point in run.data.to_proto().metrics if point.key in keys] if keys else []
    return dict.fromkeys(keys, max(steps, default=-1) + 1)


@dataclass
class _Sender:
    client: Any
    run: Any
    last_steps: Mapping[str, int]
    """For each key with a learning curve, the step that ends it."""
    refused: list[str] = field(default_factory=list)
    cause: str = ""

    def lacking(self, values: Mapping[str, float], links: Mapping[str, str | None]) -> list[Series]:
        stamp, held = now(), self.run.data.metrics
        latest = {point.key: point.step for point in self.run.data.to_proto().metrics} if self.last_steps else {}
        return [
            [Metric(key, float(value), stamp, self.last_steps.get(key, 0), **links)]
            for key, value in values.items()
            if key not in held or (key in self.last_steps and latest[key] < self.last_steps[key])
        ]

    def lacking_points(self, curves: Mapping[str, entries.Steps]) -> list[Series]:
        stamp, lacking = now(), list[Series]()
        for key, heights in curves.items():
            held = self._steps(key, set(heights)) if key in self.run.data.metrics else set()
            points = [Metric(key, height, stamp, step) for step, height in heights.items() if step not in held]
            lacking += [points[at : at + _POINTS[-1]] for at in range(0, len(points), _POINTS[-1])]
        return lacking

    def send(self, pending: list[Series], sizes: Sequence[int] = _POINTS) -> None:
        """A batch that is refused at the smallest size shows a limit on names, so no more are sent."""
        refused_size = None
        for size in sizes:
            for batch in list(_batches(pending, size)):
                points = [point for series in batch for point in series]
                if len(points) == refused_size or not self._taken(metrics=points):
                    refused_size = len(points)
                    break
                pending, refused_size = pending[len(batch) :], None
        self.refused += dict.fromkeys(series[0].key for series in pending)

    def send_linked(self, pending: list[Series]) -> bool:
        """Whether the store took them with their link to the model."""
        try:
            for batch in _batches(pending, _POINTS[-1]):
                self._log(metrics=[point for series in batch for point in series])
        except MlflowException as error:
            if not is_refusal(error):
                raise
            inputs.warn_of_link("model", cause_of(error))
            return False
        return True

    def send_params(self, texts: Mapping[str, str]) -> None:
        params = [Param(key, text) for key, text in texts.items() if key not in self.run.data.params]
        for start in range(0, len(params), _PARAMS):
            if not self._taken(params=(batch := params[start : start + _PARAMS])):
                self.refused += [param.key for param in batch if not self._taken(params=[param])]

    def _steps(self, key: str, every: set[int]) -> set[int]:
        try:
            return {point.step for point in self.client.get_metric_history(self.run.info.run_id, key)}
        except MlflowException as error:
            if not is_refusal(error):
                raise
            return every  # not every store keeps a history

    def _taken(self, **batch: list[Any]) -> bool:
        try:
            self._log(**batch)
        except MlflowException as error:
            if not is_over_a_limit(error):
                raise
            self.cause = cause_of(error)
            return False
        return True

    def _log(self, metrics: Sequence[Any] = (), params: Sequence[Any] = ()) -> None:
        backend(self.client).log_batch(self.run.info.run_id, metrics=list(metrics), params=list(params), tags=[])


def _batches(pending: Sequence[Series], size: int) -> Iterator[list[Series]]:
    batch: list[Series] = []
    points = 0
    for series in pending:
        if batch and points + len(series) > size:
            yield batch
            batch, points = [], 0
        batch.append(series)
        points += len(series)
    if batch:
        yield batch
