"""The tokens that most set each class apart from the others."""

from typing import TYPE_CHECKING

import numpy as np

from stream_nb.results import Evidence
from stream_nb.settings import Label

if TYPE_CHECKING:
    from stream_nb import StreamNB

# Added to both shares, so that a token must be common in a class, and not merely absent from the others.
_FLOOR = 1e-4


def telling_tokens(model: StreamNB, top: int = 10) -> dict[Label, list[Evidence]]:
    """For each class, up to `top` tokens, strongest first. Rare tokens have no text, and are left out.

    A weight is the smoothed log of how much commoner the token is there than in the other classes. This
    reads every frequent token while learning waits, so keep the answer for a while.

    >>> from stream_nb import StreamNB
    >>> model = StreamNB().partial_fit(["prize", "lunch"] * 5, ["spam", "ham"] * 5)
    >>> sorted(each.token for each in telling_tokens(model)["spam"])
    ['<start> prize', 'prize', 'prize <end>']
    """
    _, names, labels, counts = model.token_counts()
    columns, by_token, by_class = counts.tocsc(), counts.sum(axis=1), counts.sum(axis=0)
    telling: dict[Label, list[Evidence]] = {label: [] for label in labels}
    for number, label in enumerate(labels):
        others = by_class.sum() - by_class[number]
        if by_class[number] <= 0 or others <= 0:
            continue
        cells = slice(columns.indptr[number], columns.indptr[number + 1])
        rows, here = columns.indices[cells], columns.data[cells]
        weights = np.log((here / by_class[number] + _FLOOR) / ((by_token[rows] - here) / others + _FLOOR))
        for at in np.argsort(-weights, kind="stable")[: min(max(top, 0), np.count_nonzero(weights > 0))]:
            telling[label].append(Evidence(names[rows[at]] or "", float(weights[at])))
    return telling
