"""The design of a study, in the ADEMP order of Morris, White and Crowther (2019)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from simkit._analysis.results import Results
from simkit._present.words import clipped, label_text
from simkit._report.html.components import Cards
from simkit._report.html.estimands import estimands
from simkit._report.html.measures import measures, notation

_MOST_LEVELS = 24
_LONGEST_LEVEL = 80
_MOST_SCENARIOS = 200


class Factor(NamedTuple):
    """A factor, and its levels as one text."""

    name: str
    levels: str


def design(results: Results, metrics: Iterable[str]) -> dict[str, Any]:
    """Return what the template shows of the design. `metrics` are those in the report's tables."""
    cards, series = Cards(results.about), results.series
    of_data, of_methods = _factors(results, cards)
    # The entries are in the page's order, since each piece of source goes to its first mention.
    parts: dict[str, Any] = {
        "data_factors": of_data,
        "dgps": [
            (card, cards.one("setup", owner=card.component["label"])) for card in cards.all("dgp")
        ],
        "data_levels": [card for each in of_data for card in cards.all("level", owner=each.name)],
        "where": cards.one("where"),
        "estimands": estimands(results, cards),
        "method_factors": of_methods,
        "steps": cards.all("step"),
        "estimators": cards.all("estimator"),
        "method_levels": [
            card for each in of_methods for card in cards.all("level", owner=each.name)
        ],
        "score": cards.one("score"),
        "transform": cards.one("transform"),
        "measures": measures(results, metrics, cards),
        "claims": {
            claim: sides
            for claim in results.verdicts.index
            if (sides := cards.all("claim", owner=claim))
        },
    }
    return parts | {
        "notation": notation(parts["measures"]),
        "common": results.about.get("common", {}),
        "scenarios": _design_table(results),
        "left_out": int((series < 0).sum()),
        "combinations": series.size,
        "imports": cards.protocol["imports"],
        "omitted": cards.protocol["omitted"],
        "has_protocol": "protocol" in results.about,
        "was_run_here": results.about["seed"] is not None,
        "is_reanalysed": "reanalysis" in results.about,
        "rules": results.about["reanalysis"]["rules"] if "reanalysis" in results.about else [],
        "timed": results.about.get("timed", False),
    }


def _factors(results: Results, cards: Cards) -> tuple[list[Factor], list[Factor]]:
    """Return the factors that describe the data, and those that only the methods name."""
    components = cards.protocol["components"]
    of_data = {
        factor
        for component in components
        if component["part"] in ("dgp", "setup", "exact")
        for factor in component["factors"]
    }
    named = {factor for component in components for factor in component["factors"]}
    of_methods = (named - of_data) | {"estimator"}
    factors = [
        Factor(str(name), _levels(coord.values.tolist()))
        for name, coord in results.series.coords.items()
        if name != "scenario" or "scenario" not in results.series.dims
    ]
    return (
        [factor for factor in factors if factor.name not in of_methods],
        [factor for factor in factors if factor.name in of_methods],
    )


def _levels(labels: Iterable[Any]) -> str:
    """List the distinct labels. Of very many, list the first few and the last."""
    texts = [clipped(label_text(label), _LONGEST_LEVEL) for label in dict.fromkeys(labels)]
    if len(texts) <= _MOST_LEVELS:
        return ", ".join(texts)
    return f"{', '.join(texts[: _MOST_LEVELS // 2])}, ..., {texts[-1]} ({len(texts):,} levels)"


def _design_table(results: Results) -> dict[str, Any] | None:
    """Return the first rows of the design table, or None if the factors are crossed."""
    series = results.series
    if "scenario" not in series.dims:
        return None
    names = [name for name, coord in series.coords.items() if coord.dims == ("scenario",)]
    names.sort(key=lambda name: name != "scenario")
    columns = [series[name].values[:_MOST_SCENARIOS].tolist() for name in names]
    rows = [list(map(label_text, row)) for row in zip(*columns, strict=True)]
    return {"headings": names, "rows": rows, "total": series.sizes["scenario"]}
