"""A model's labels, each with a class id: its place in the order in which they first appeared."""

from typing import Any

import numpy as np

from stream_nb.arrays import Flags, Integers
from stream_nb.errors import InputError
from stream_nb.kernels.ledger import RETRACTED
from stream_nb.settings import Label


class Classes:
    def __init__(self) -> None:
        self.labels: list[Label] = []
        self._ids: dict[Any, int] = {}

    def ids_of(
        self, labels: list[Any], most: int, may_retract: Flags | None = None
    ) -> tuple[Integers, list[Label]]:
        """Return each label's class id, and the new labels to `add` for those to hold. Changes nothing."""
        try:
            return np.fromiter(map(self._ids.__getitem__, labels), np.int64, len(labels)), []
        except KeyError, TypeError:
            pass
        class_ids, known, new = [], dict(self._ids), list[Label]()
        for index, given in enumerate(labels):
            label = given.item() if isinstance(given, np.generic) else given
            if label is None and may_retract is not None and may_retract[index]:
                class_ids.append(RETRACTED)
                continue
            if not isinstance(label, str | int | float) or label not in known:
                _check(label, index, next(iter(known), label))
                if len(known) >= most:
                    raise InputError(
                        f"message {index} would add a class past the limit of {most} (max_classes): "
                        "are the labels really labels, and not the text or an id?"
                    )
                known[label] = len(known)
                new.append(label)
            class_ids.append(known[label])
        return np.array(class_ids, np.int64), new

    def add(self, new: list[Label]) -> None:
        self._ids |= {label: class_id for class_id, label in enumerate(new, len(self.labels))}
        self.labels = self.labels + new


def _check(label: object, index: int, other: object) -> None:
    if label is None or (isinstance(label, float) and not np.isfinite(label)):
        raise InputError(
            f"message {index} has no label (it is {label}); only one with an id can be retracted"
        )
    if not isinstance(label, str | int | float):
        raise InputError(f"the label of message {index} is {type(label).__name__}, not a string or a number")
    if isinstance(label, str) != isinstance(other, str):
        raise InputError(
            f"the label of message {index} is {type(label).__name__} and others are {type(other).__name__}: "
            "use strings or numbers throughout"
        )
    if isinstance(label, str) and label != label.encode(errors="replace").decode():
        raise InputError(f"the label of message {index} is not valid Unicode")
