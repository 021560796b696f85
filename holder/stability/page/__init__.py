"""The audit as one HTML page, from the template audit.html. Pictures are inside it, and it has no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from holder.stability import conflicts
from holder.stability.distortion import LEVELS
from holder.stability.formatting import Legend, number, span
from holder.stability.page import plots


def render_page(audit: object, legend: Legend) -> str:
    """`audit` is a Comparison, which only the template reads."""
    environment = Environment(
        loader=PackageLoader("holder.stability", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "span": span, "thousands": "{:,}".format, "percent": "{:.0%}".format}
    limits = {"levels": LEVELS, "close": conflicts.CLOSE, "different": conflicts.DIFFERENT}
    return environment.get_template("audit.html").render(audit=audit, legend=legend, plots=plots, **limits)
