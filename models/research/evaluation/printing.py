"""An evaluation as tables or as JSON. Measures of threads are printed from 0 to 100."""

import json
from collections.abc import Iterator, Mapping

from models.research.evaluation.placements import NEAR
from models.research.evaluation.report import Evaluation, Result
from models.research.evaluation.summaries import Share
from models.text import printable_line, table

Sections = Mapping[str, Mapping[str, Mapping[str, float]]]
"""Figures by section, method and measure."""

_TITLES = {
    "link_p": "Link P",
    "link_r": "Link R",
    "link_f": "Link F",
    "vi": "VI",
    "one_to_one": "1-to-1",
    "exact_f": "Exact F",
    "nmi": "NMI",
    "ari": "ARI",
    "shen_f": "Shen-F",
    "f1": "F1",
    "dld": "DLD",
    "dlrv": "DLRv",
    "dlrt": "DLRt",
}


def as_text(report: Evaluation) -> Iterator[str]:
    model = report.results[0]
    shown = [name for name in _TITLES if name in model.values]
    titles = [_TITLES[name] for name in shown]

    def figures(label: str, values: Mapping[str, float]) -> list[str]:
        return [
            printable_line(label),
            *(f"{100 * values[name]:.1f}" if name in values else "" for name in shown),
        ]

    averaged = "means over samples, then rooms" if report.by_sample else "pooled"
    size = f"{report.messages:,} labelled messages in {report.threads:,} threads"
    yield f"{printable_line(report.name)}: {size}; {averaged}\n\n"
    rows = [["Overall", *titles]]
    for result in report.results:
        rows.append(figures(result.method, result.values))
        if result.intervals:
            spans = (result.intervals[name] for name in shown)
            rows.append(["  95% interval", *(f"{100 * low:.0f}–{100 * high:.0f}" for low, high in spans)])
    yield table(rows) + "\n"
    if len(model.rooms) > 1:
        rows = [["By room", *titles]]
        best_baseline = sorted(report.results[1:], key=lambda result: result.values["shen_f"])[-1:]
        for room, values in model.rooms.items():
            rows.append(figures(room, values))
            rows += [figures(f"  {rule.method}", rule.rooms[room]) for rule in best_baseline]
        yield table(rows) + "\n"
    yield from _placements(model)


def _placements(result: Result) -> Iterator[str]:
    judged, right, calibration_error, far, far_found = result.placements
    if judged:
        yield f"Right placements: {_share(right, judged)}\n"
    if calibration_error is not None:
        yield f"Calibration error: {calibration_error:.3f}\n"
    if far:
        yield f"Far links found (over {NEAR} messages back): {_share(far_found, far)}\n"
    yield "\n"


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({100 * part / whole:.1f}%)"


def sections_as_text(sections: Sections) -> Iterator[str]:
    """From 0 to 1, as in Table 2 of Mayfield et al. (2012)."""
    for title, methods in sections.items():
        rows = [[method, *(f"{value:.3f}" for value in row.values())] for method, row in methods.items()]
        yield table([[title, *next(iter(methods.values()))], *rows]) + "\n"


def sections_as_json(sections: Sections) -> Iterator[str]:
    yield json.dumps(sections) + "\n"


def summaries_as_text(name: str, shares: Mapping[str, Share]) -> Iterator[str]:
    rows = [[measure, _share(*share)] for measure, share in shares.items() if share.total]
    yield table([[printable_line(name), "Right"], *rows])


def summaries_as_json(name: str, shares: Mapping[str, Share]) -> Iterator[str]:
    results = {measure.strip(): share._asdict() for measure, share in shares.items()}
    yield json.dumps({"set": name, "results": results}) + "\n"


def as_json(report: Evaluation) -> Iterator[str]:
    def percent(values: Mapping[str, float]) -> dict[str, float]:
        return {name: round(100 * value, 1) for name, value in values.items()}

    results = [
        {
            "method": result.method,
            "overall": percent(result.values),
            "intervals": {
                name: [round(100 * end, 1) for end in ends] for name, ends in result.intervals.items()
            },
            "rooms": {room: percent(values) for room, values in result.rooms.items()},
            "placements": result.placements._asdict(),
        }
        for result in report.results
    ]
    sizes = {"messages": report.messages, "threads": report.threads, "by_sample": report.by_sample}
    yield json.dumps({"set": report.name, **sizes, "results": results}) + "\n"
