"""Learn decoded labels, whether they come from the stream or from the label log."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from stream_nb.errors import InputError

if TYPE_CHECKING:
    from stream_nb import StreamNB


class Labelled(msgspec.Struct, array_like=True, gc=False):
    """A decoded label event. The label log stores these fields in this order."""

    message: Any
    # Folded, or None for a retraction.
    label: Any
    id: Any
    timestamp: Any
    automatic: bool | None
    # See `LabelStream.places`.
    place: tuple[int, int]
    # In its partition or file.
    offset: int

    def is_trained(self, until: int) -> bool:
        """Whether to leave it out, if `train` has learned its file that far. The ledger sees to ids."""
        return self.id is None and self.offset < until


def learn(
    model: StreamNB, labelled: Sequence[Labelled], classes: Mapping[Any, Any], first: int = 0
) -> dict[int, str]:
    """Learn in order. Return the reason for each that the model refuses, by its index counted from `first`.

    `classes` leads from a folded label to the model's own spelling of it.
    """
    if not labelled:
        return {}
    try:
        model.partial_fit(
            [each.message for each in labelled],
            [classes.get(each.label, each.label) for each in labelled],
            ids=[each.id for each in labelled],
            timestamps=[each.timestamp for each in labelled],
            automatic=[bool(each.automatic) for each in labelled],
            places=[each.place for each in labelled],
        )
    except InputError as error:
        if len(labelled) == 1:
            return {first: str(error).replace("message 0", "it")}
        middle = len(labelled) // 2
        refused = learn(model, labelled[:middle], classes, first)
        return refused | learn(model, labelled[middle:], classes, first + middle)
    return {}
