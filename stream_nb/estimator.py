"""A model's settings as scikit-learn wants them: kept as given, and open to change."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, NoReturn, Self

from stream_nb.errors import SettingsError
from stream_nb.inputs.batches import Batch
from stream_nb.inputs.intake import Intake
from stream_nb.scoring.predictor import Judge
from stream_nb.settings import DEFAULTS, Kind, Scoring, Settings, check_settings, require_same
from stream_nb.state import Progress
from stream_nb.store.counts import Counts
from stream_nb.store.locking import read_write_lock
from stream_nb.store.transfer import under

_NAMES = Settings.__struct_fields__


class Estimator:
    """Holds the parts of a model, and keeps them in step with its settings."""

    # Where the label stream has been read to. The service sets it, and snapshots keep it.
    progress = Progress()
    _counts: Counts
    _judge: Judge
    _batch: Callable[[Any], Batch]

    def __init__(
        self,
        *,
        kind: Kind = DEFAULTS.kind,
        scoring: Scoring = DEFAULTS.scoring,
        alpha: float | None = DEFAULTS.alpha,
        priors: Literal["learned", "uniform"] | Mapping[Any, float] = DEFAULTS.priors,
        threshold: float | Mapping[Any, float] = DEFAULTS.threshold,
        min_examples: int = DEFAULTS.min_examples,
        max_classes: int = DEFAULTS.max_classes,
        max_memory: int | str = DEFAULTS.max_memory,
        half_life: float | str | timedelta | None = DEFAULTS.half_life,
        categorical: Sequence[str] = DEFAULTS.categorical,
        numeric: Sequence[str] = DEFAULTS.numeric,
        **unknown: Any,
    ) -> None:
        self.kind, self.scoring, self.alpha, self.half_life = kind, scoring, alpha, half_life
        self.priors, self.threshold, self.min_examples = priors, threshold, min_examples
        self.max_classes, self.max_memory = max_classes, max_memory
        self.categorical, self.numeric = categorical, numeric
        settings = check_settings(self.get_params() | unknown)
        self._reading, self._writing = read_write_lock()
        self._use(Counts(settings))

    @property
    def settings(self) -> Settings:
        """The settings in force, checked."""
        return self._counts.settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _NAMES}

    def set_params(self, **changes: Any) -> Self:
        """Change settings, as assigning to them does: all, or on `SettingsError` none.

        If a fixed one changes after learning, the model refuses messages until `fit` or until it is set back.
        """
        with self._writing:
            settings = check_settings(self.get_params() | changes)
            try:
                require_same(settings, self.settings, "what this model learned")
            except SettingsError as error:
                if self._counts.classes.labels:
                    self._batch = _refusal(f"{error} with fit")
                else:
                    self._use(Counts(settings))
            else:
                self._use(under(self._counts, settings))
            for name, value in changes.items():
                super().__setattr__(name, value)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _NAMES and hasattr(self, "_counts"):
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        given = (
            item for item in self.get_params().items() if repr(item[1]) != repr(getattr(DEFAULTS, item[0]))
        )
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in given)})"

    @property
    def n_features_in_(self) -> int:
        """How many columns the matrices or arrays had that the model learned from."""
        if not self._counts.columns:
            raise AttributeError("n_features_in_ is set by learning from a matrix or an array")
        return abs(self._counts.columns)

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._counts.classes.labels)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        plain = not self.settings.attributes
        counted = plain and self.settings.scoring != "calibrated"
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            # As for MultinomialNB: the checks' blobs of points are no counts.
            classifier_tags=ClassifierTags(poor_score=counted),
            input_tags=InputTags(
                string=True, dict=not plain, sparse=plain, positive_only=counted, allow_nan=not counted
            ),
        )

    def _use(self, counts: Counts) -> None:
        self._counts, self._judge, self._batch = counts, Judge(counts), Intake(counts).batch


# `unknown` is there only to answer a misspelt setting with advice.
_signature = inspect.signature(Estimator.__init__)
Estimator.__init__.__signature__ = _signature.replace(  # type: ignore[attr-defined]
    parameters=list(_signature.parameters.values())[:-1]
)


def _refusal(reason: str) -> Callable[[Any], Batch]:
    def refuse(_: Any) -> NoReturn:
        raise SettingsError(reason)

    return refuse
