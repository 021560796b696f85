"""The result of `audit`."""

from pathlib import Path

from holder.stability.comparison import Comparison
from holder.stability.findings import Findings
from holder.stability.seeds import Seeds


class Report(Findings):
    """The findings on one model, which can be written as a page."""

    def html(self) -> str:
        """One page that needs no other file and no network."""
        return self._alone().html()

    def save(self, folder: str | Path) -> Path:
        """Write audit.html and audit.json into `folder`, and return the page's path."""
        return self._alone().save(folder)

    def _alone(self) -> Comparison:
        return Comparison(self.name, [Seeds(self.name, [self])])
