"""Names for the array types that kernels take and return."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
# Part of a model, under the names that a snapshot gives its arrays.
NamedArrays = Mapping[str, NDArray[Any]]
