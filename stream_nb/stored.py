"""A model's ways out of memory and back: plain data, snapshots and pickles."""

import os
from typing import Any, Self

from stream_nb.estimator import Estimator
from stream_nb.kernels.cells import EXAMPLES
from stream_nb.settings import check_settings, require_same, settings_from_header, settings_to_header
from stream_nb.state import Header, ModelState
from stream_nb.store.transfer import absorb, arrays_of


class Stored(Estimator):
    def state(self) -> ModelState:
        """Return a copy of the model as plain data. Learning waits while it is made."""
        with self._reading:
            counts = self._counts
            labels, examples = list(counts.classes.labels), counts.table.classes[:, EXAMPLES].tolist()
            header = Header(
                settings_to_header(self.settings), labels, examples, counts.table.tokens, self.progress
            )
            return ModelState(header, arrays_of(counts))

    @classmethod
    def from_state(cls, state: ModelState, **settings: Any) -> Self:
        """`settings` replace the stored ones. Raises `SettingsError` if one of those is fixed."""
        stored = settings_from_header(state.header.settings)
        model = cls(**stored | settings)
        require_same(model.settings, check_settings(stored), "the snapshot")
        absorb(model._counts, state.header.labels, state.arrays)
        if model.settings.min_examples != stored["min_examples"]:
            model._counts.refit()
        model.progress = state.header.progress
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot file, or a new generation if `path` is a folder or ends in a slash."""
        from stream_nb.snapshots import save_state

        save_state(self.state(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Open a snapshot, or a folder's newest sound one."""
        from stream_nb.snapshots import load_state

        return cls.from_state(load_state(path), **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),), self.get_params()

    def __setstate__(self, params: dict[str, Any]) -> None:
        self.set_params(**params)
