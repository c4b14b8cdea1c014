"""An evaluation as one HTML page that runs no script and fetches nothing."""

from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from stream_nb.display import explanations
from stream_nb.evaluation import charts, wording
from stream_nb.evaluation.assessment import Assessment
from stream_nb.evaluation.mistakes import Mistake
from stream_nb.evaluation.scorecard import Scorecard


def render_report(
    result: Assessment, scorecard: Scorecard, mistakes: Sequence[Mistake], subject: str, *, learned: bool
) -> bytes:
    """The page quotes the mistaken messages, so it is as sensitive as they are."""
    here = files(__package__)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": wording.percent, "number": "{:,}".format}
    page = environment.from_string((here / "report.html").read_text("utf-8")).render(
        style=(here / "report.css").read_text("utf-8"),
        subject=subject,
        learned=learned,
        summary=result,
        wording=wording,
        explanations=explanations,
        learning=charts.learning_chart(result.learning_curve),
        roc=charts.roc_chart(scorecard.rocs(), result.messages),
        reliability=charts.reliability_chart(result.fine_reliability),
        mistakes=mistakes,
    )
    return page.encode(errors="backslashreplace")
