"""Several models on the same pairs, and the verdict that their intervals allow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from holder.stability.distortion import FEWEST_PAIRS
from holder.stability.formatting import FORMAT, Legend, span
from holder.stability.seeds import Seeds
from holder.support.files import write_json, write_text

FILES = ("audit.html", "audit.json")


@dataclass
class Comparison:
    """The result of `audit_models`."""

    name: str
    models: list[Seeds]
    legend: Legend = field(default_factory=Legend)
    notes: list[str] = field(default_factory=list)
    data_notes: list[str] = field(default_factory=list)  # on how the graphs were read

    def verdict(self) -> list[str]:
        """The best model among the trained and among the untrained, by typical distortion, and what collapses."""
        lines = []
        groups = [[model for model in self.models if model.untrained == kind] for kind in (False, True)]
        for group in groups if any(len(group) > 1 for group in groups) else [self.models]:
            lines += _ranking(group) if len(group) > 1 else []
        if len({(model.reports[0].depth, model.reports[0].reads) for model in self.models}) > 1:
            lines.append("The models differ in depth or in what they read, so each is held against its own TMD.")
        for model in self.models:
            if model.collapsed[1]:
                each = " with each set of weights" if len(model.reports) > 1 else ""
                pairs = "pair" if model.collapsed[1] == 1 else "pairs"
                lines.append(f"{model.name} collapses {span(model.collapsed)} {pairs}{each}.")
        return lines

    def summary(self) -> str:
        """The findings in a few lines."""
        lines = [model.reports[0].summary() + "\n" for model in self.models if model.detailed]
        if sum(len(model.reports) for model in self.models) > 1:
            lines.append("Typical distortion, with its 95% interval over seeds:")
            for model in self.models:
                seeds = "one set of weights" if len(model.reports) == 1 else f"{len(model.reports)} seeds"
                lines.append(f"  {model.name}: {model.typical or 'withheld'}, {seeds}")
        return "\n".join([*self.data_notes, *lines, *self.verdict(), *self.notes]).strip()

    def as_dict(self) -> dict[str, Any]:
        """Plain values for JSON. If one model was named, the fields of its first report stand at the top too."""
        models = [model.as_dict() for model in self.models]
        alone = models[0]["seeds"][0] if sum(model.detailed for model in self.models) == 1 else {}
        notes = [*alone.get("notes", []), *self.notes, *self.data_notes]
        return {
            "format": FORMAT,
            "name": self.name,
            **alone,
            "notes": notes,
            "verdict": self.verdict(),
            "models": models,
        }

    def html(self) -> str:
        """One page that needs no other file and no network."""
        from holder.stability.page import render_page  # matplotlib is slow to import

        return render_page(self, self.legend)

    def save(self, folder: str | Path) -> Path:
        """Write audit.html and audit.json into `folder`, and return the page's path."""
        page, data = (Path(folder) / name for name in FILES)
        html = self.html()  # before anything is written, so that an interrupt leaves both files as they were
        write_json(data, self.as_dict())
        write_text(page, html)
        return page


def _ranking(models: Sequence[Seeds]) -> list[str]:
    """The best model against each other one. A difference counts only if their intervals do not overlap."""
    spreads = [model.reports[0].spread for model in models]
    if any(spread is None or spread.pairs < FEWEST_PAIRS for spread in spreads):
        return [f"There is no verdict: it needs {FEWEST_PAIRS} random pairs with a positive TMD."]
    estimates = [(model.name, typical) for model in models if (typical := model.typical)]
    (name, best), *others = sorted(estimates, key=lambda entry: entry[1].value)
    lines = []
    for other, worse in others:
        figures = f"typical distortion {best} against {worse}"
        if best.interval is None or worse.interval is None:
            lines.append(f"{name} and {other}: {figures}. One set of weights gives no interval, so this may be chance.")
        elif best.interval[1] < worse.interval[0]:
            lines.append(f"{name} keeps TMD better than {other}: {figures}.")
        else:
            lines.append(f"{name} and {other} cannot be told apart, since their intervals overlap: {figures}.")
    return lines
