"""The audit as one HTML page, from the template audit.html. Pictures are inside it, and it has no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from holder.stability import conflicts
from holder.stability.comparison import Comparison, span
from holder.stability.distortion import LEVELS
from holder.stability.page import plots
from holder.stability.report import Report, number


def render(report: Comparison | Report) -> str:
    if isinstance(report, Report):
        return report.html()
    environment = Environment(
        loader=PackageLoader("holder.stability", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "span": span, "thousands": "{:,}".format, "percent": "{:.0%}".format}
    limits = {"levels": LEVELS, "close": conflicts.CLOSE, "different": conflicts.DIFFERENT}
    return environment.get_template("audit.html").render(audit=report, legend=report.legend, plots=plots, **limits)
