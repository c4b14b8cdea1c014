"""A summary, with what it means: whether to trust the model, and which threshold to set."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import msgspec

from stream_nb.evaluation import flaws
from stream_nb.evaluation.advice import Advice, advise
from stream_nb.evaluation.flaws import Caution
from stream_nb.evaluation.scorecard import Scorecard
from stream_nb.evaluation.summary import Summary
from stream_nb.evaluation.thresholds import Threshold, ThresholdRow
from stream_nb.evaluation.verdict import SKILLED, Baseline, Rating, baseline_of, in_words, rate
from stream_nb.settings import DEFAULT_THRESHOLD, Kind, Scoring

if TYPE_CHECKING:
    from stream_nb.model import StreamNB


class ModelSummary(msgspec.Struct, frozen=True):
    # The saved model that the run started from, and its `StreamNB.version` then.
    path: str | None
    version: str | None
    kind: Kind
    scoring: Scoring


class Assessment(Summary, frozen=True):
    verdict: str
    rating: Rating
    baseline: Baseline
    # The final model's estimate for the labels that it learned. None also if the test shows it no skill.
    wrong_label_share: float | None
    warnings: list[Caution]
    method: str
    model: ModelSummary
    threshold: Threshold
    thresholds: list[ThresholdRow]
    advice: Advice | None

    @property
    def flawed(self) -> bool:
        return any(warning.is_flaw for warning in self.warnings)


def assess(
    scorecard: Scorecard,
    model: StreamNB,
    *,
    method: str = "",
    path: str | None = None,
    version: str | None = None,
    warnings: Iterable[Caution] = (),
    max_false_alarms: float | None = None,
) -> Assessment:
    """`model` gave the outcomes. `warnings` are those that the outcomes cannot show."""
    summary, settings = scorecard.summary(), model.settings
    baseline = baseline_of(summary)
    rating = rate(summary, baseline)
    warnings = [flaws.one_class(baseline.label), *warnings] if rating == "one_class" else list(warnings)
    flawed = any(warning.is_flaw for warning in warnings)
    advice = None if max_false_alarms is None else advise(scorecard.thresholds, max_false_alarms)
    threshold = settings.threshold
    if isinstance(threshold, Mapping):
        threshold = {str(label): value for label, value in threshold.items()}
        lowest = min(threshold.get(str(row.label), DEFAULT_THRESHOLD) for row in summary.classes)
    else:
        lowest = threshold
    return Assessment(
        **msgspec.structs.asdict(summary),
        verdict=in_words(rating, summary, baseline, flawed=flawed, threshold=lowest),
        rating=rating,
        baseline=baseline,
        # It counts the labels that the model disagrees with, which means little if the model is guessing.
        wrong_label_share=model.wrong_label_share if rating in SKILLED else None,
        warnings=warnings,
        method=method,
        model=ModelSummary(path, version, settings.kind, settings.scoring),
        threshold=threshold,
        thresholds=scorecard.thresholds.table(threshold, advice.common_threshold if advice else None),
        advice=advice,
    )
