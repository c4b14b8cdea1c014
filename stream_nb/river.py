"""The model as a River classifier. Only this file needs River."""

from collections.abc import Mapping
from typing import Any

from river.base import Classifier

from stream_nb.model import StreamNB
from stream_nb.settings import TEXT, Label


class RiverClassifier(Classifier):  # type: ignore[misc]
    """Takes texts, or River's dictionaries with the text under `on` and any attributes beside it."""

    def __init__(self, model: StreamNB | None = None, on: str = TEXT) -> None:
        self.model, self.on = StreamNB() if model is None else model, on

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Any, y: Label, w: float = 1.0) -> None:
        self.model.partial_fit([self._message(x)], [y], sample_weight=None if w == 1 else [w])

    def predict_proba_one(self, x: Any) -> dict[Label, float]:
        return self.model.predict_proba_one(self._message(x))

    def predict_one(self, x: Any) -> Label | None:
        return self.model.predict_one(self._message(x))

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Any:
        """River would copy the model with all that it has learned."""
        fresh = {} if include_attributes else {"model": StreamNB(**self.model.get_params())}
        return super().clone(fresh | (new_params or {}), include_attributes)

    def _message(self, x: Any) -> Any:
        if not isinstance(x, Mapping):
            return x
        if self.model.settings.attributes:
            return {**x, TEXT: x[self.on]} if self.on in x else x
        return x[self.on]
