"""The comparison as Markdown tables, which read as well in a terminal, or as JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import mean

from models.research.comparison import TITLES
from models.research.comparison.experiments import MEASURES, ByRoom, Finding

_AT_HOME = {"link_f": "Link F", "one_to_one": "One-to-one", "exact_f": "Exact F"}


def as_text(findings: Mapping[str, Finding], rooms: Sequence[str]) -> Iterator[str]:
    each, titles = findings.values(), list(MEASURES.values())

    def table(caption: str, columns: list[str], cells: list[list[str]]) -> str:
        rows = [
            ["Model", *columns],
            *([TITLES[name], *row] for name, row in zip(findings, cells, strict=True)),
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return f"{caption}\n\n" + "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)

    yield table(
        f"Original, trained on ubuntu/train: means over {len(rooms)} rooms",
        titles,
        [_means(finding.original) for finding in each],
    )
    yield table("\nRetrained on the other rooms", titles, [_means(finding.retrained) for finding in each])
    yield table(
        "\nGain from retraining (p of the t-test, paired by room)",
        titles,
        [[_gain(finding, measure) for measure in MEASURES] for finding in each],
    )
    yield table(
        "\nThe originals on ubuntu/dev, and their CPU time on one core",
        [*_AT_HOME.values(), "Training, s", "A message, ms"],
        [_home_and_cost(finding) for finding in each],
    )


def as_json(findings: Mapping[str, Finding], rooms: Sequence[str]) -> Iterator[str]:
    yield json.dumps({"rooms": rooms, "models": {name: asdict(found) for name, found in findings.items()}})
    yield "\n"


def _means(values: ByRoom) -> list[str]:
    return [f"{100 * mean(values[measure]):.1f}" for measure in MEASURES]


def _gain(finding: Finding, measure: str) -> str:
    gain, p = mean(finding.retrained[measure]) - mean(finding.original[measure]), finding.p_values[measure]
    return f"{100 * gain:+.1f} ({'no test' if p is None else '<0.001' if p < 0.001 else f'{p:.3f}'})"


def _home_and_cost(finding: Finding) -> list[str]:
    home = [f"{100 * finding.home[measure]:.1f}" if measure in finding.home else "" for measure in _AT_HOME]
    return [*home, f"{finding.training_seconds:.0f}", f"{1000 * finding.message_seconds:.3f}"]
