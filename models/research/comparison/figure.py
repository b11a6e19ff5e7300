"""Draws Figure 1 of Jiang et al.: each measure in each room, as trained elsewhere and as retrained."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from models.research.comparison import TITLES
from models.research.comparison.experiments import MEASURES, Finding

# Okabe and Ito's colours, and a marker each, so that neither colour blindness nor print loses a line.
_STYLES: dict[str, dict[str, Any]] = {
    "ff": {"color": "#0072b2", "marker": "s"},
    "bilstm": {"color": "#e69f00", "marker": "^"},
    "bert": {"color": "#009e73", "marker": "D"},
    "e2e": {"color": "#cc79a7", "marker": "v"},
    "ptrnet": {"color": "#56b4e9", "marker": "P"},
    "unbraid": {"color": "#d55e00", "marker": "o", "linewidth": 2.4, "markersize": 6, "zorder": 3},
    "pause": {"color": "#444444", "marker": "x", "linestyle": "--"},
}
_SETTINGS: dict[Any, Any] = {
    "font.size": 11,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    "text.parse_math": False,
}
_LONGEST_NAME = 20


def draw(findings: Mapping[str, Finding], rooms: Sequence[str], file: Path) -> None:
    with rc_context(_SETTINGS):
        figure = Figure(figsize=(max(13, len(rooms)), 7), layout="constrained")
        panels = figure.subplots(2, len(MEASURES), sharex=True, sharey=True)
        places = range(len(rooms))
        for (original, retrained), (measure, title) in zip(panels.T, MEASURES.items(), strict=True):
            for name, finding in findings.items():
                for panel, values in ((original, finding.original), (retrained, finding.retrained)):
                    panel.plot(
                        [100 * value for value in values[measure]], label=TITLES[name], **_STYLES[name]
                    )
            original.set_title(title)
            retrained.set_xticks(places, [room[:_LONGEST_NAME] for room in rooms], rotation=40, ha="right")
        for panel in panels.flat:
            panel.grid(axis="y", color="#e4e4e4")
            panel.spines[["top", "right"]].set_visible(False)
        panels[0, 0].set_ylim(top=100)
        panels[0, 0].set_ylabel("Original: trained elsewhere")
        panels[1, 0].set_ylabel("Retrained on the other rooms")
        handles, labels = panels[0, 0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
        figure.savefig(file, dpi=110)
