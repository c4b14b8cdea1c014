"""How well a model does on labelled messages: trials yield outcomes, and a scorecard sums them up."""

from stream_nb.evaluation.assessment import Assessment, assess
from stream_nb.evaluation.scorecard import Scorecard
from stream_nb.evaluation.summary import Summary
from stream_nb.evaluation.trials import Example, Outcome, predict_only, predict_then_learn

__all__ = [
    "Assessment",
    "Example",
    "Outcome",
    "Scorecard",
    "Summary",
    "assess",
    "predict_only",
    "predict_then_learn",
]
