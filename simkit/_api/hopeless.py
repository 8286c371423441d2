"""Finds the estimators that never succeeded, and explains them."""

from __future__ import annotations

from simkit._analysis.results import Results
from simkit._engine.store.failures import Failure
from simkit._spec.lazy import computed
from simkit._spec.record import Status


def never_succeeded(results: Results) -> list[str]:
    """Return the estimators that failed whenever tried. A study without any has the label ""."""
    summary = results.summary
    if "estimator" in summary.dims:
        by_label = {
            label: summary.sel(estimator=label) for label in summary.estimator.values.tolist()
        }
    else:
        by_label = {"": summary}
    return [
        label for label, part in by_label.items() if part.failed.sum() and not part.completed.sum()
    ]


def explanations(results: Results, commonest_first: list[Failure]) -> list[str]:
    """Return a message for each estimator that never succeeded, with its commonest failure."""
    labels = never_succeeded(results)
    stopped = ""
    if labels and computed((results.replicates.status.data == Status.PENDING).any()):
        stopped = ", so it was stopped early (--retry runs it to the end)"
    messages = []
    for label in labels:
        incidents = (
            failure.incident
            for failure in commonest_first
            if failure.incident.status is not Status.WARNED and (failure.estimator or "") == label
        )
        # There may be none: the failure of a known value is listed under only one estimator.
        incident = next(incidents, None)
        is_the_dgps_fault = not label or (incident is not None and incident.in_dgp)
        culprit = "the dgp" if is_the_dgps_fault else f"estimator {label!r}"
        details = f"\n{incident.traceback or incident.message}" if incident else ""
        messages.append(f"{culprit} failed on every replicate that was tried{stopped}:{details}")
    return list(dict.fromkeys(messages))  # A dgp that always fails gives every estimator the same.
