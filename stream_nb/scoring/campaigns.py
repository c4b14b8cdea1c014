"""Read the counts as if a message that was labelled thousands of times had been labelled twenty times.

Otherwise a campaign's ordinary words would all speak for its class, and the class's other tokens would shrink
to nothing beside them. The counts themselves stay whole, so each copy can still be taken back.
"""

from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.kernels import campaigns as kernels
from stream_nb.kernels.cells import BUCKET, DAMPED_ONE, MASS, ONE, TOTAL
from stream_nb.scoring.sample import LeftOut
from stream_nb.store.counts import Counts

_KEPT_COPIES = 20
# One bit each in the index, without the sign.
_MOST_CAMPAIGNS = 63
# A campaign is measured on this many of its keys. One that no other message has is enough.
_WITNESSES = 32
# A key belongs to a campaign if this share of the copies have it, and a copy has this share of those keys.
_MOST_COPIES, _MOST_KEYS = 0.85, 0.9
# Messages that share less of their keys are only alike, as those of a mailing list are.
_LEAST_SHARED = 0.5
# In traffic that is all templates, as logs are, campaigns overlap and leave too little to measure against.
# So a share of the sample must be unrelated to any. It was at most 0.16 for logs, and 0.5 or more for spam.
_UNRELATED, _LEAST_UNRELATED = 0.4, 0.3
# In the list of keys, and in an index that is at most half full.
_KEY_BYTES = 8 + 32


class Campaign(NamedTuple):
    keys: Integers
    witnesses: Integers
    # A copy's mean number of keys: in full, and as the sample keeps it. Then that mean's relative error.
    sizes: Floats


class Discount(NamedTuple):
    """What `kernels.scoring.score` takes: the totals less the excess, the index, and the excesses."""

    class_totals: Integers
    campaigns: Integers
    excess: Floats


_NO_INDEX: Integers = np.empty(0, np.int64)
_NO_EXCESS: Floats = np.empty((0, 0))


class Campaigns:
    """Keeps the largest campaigns that fit `budget` bytes."""

    def __init__(self, counts: Counts, budget: int) -> None:
        self._counts, self._budget, self.discounting = counts, budget, False
        self._use([])

    @property
    def nbytes(self) -> int:
        return _KEY_BYTES * sum(len(each.keys) for each in self._all)

    def note(self, copies: list[Integers], full_sizes: Floats, sample: LeftOut) -> None:
        """Take note of messages that the sample found to be nearly the same."""
        if not self._covers(copies[0]):
            self._add_copies(copies, full_sizes)
        shared = self._shared(sample.keys, sample.bounds).max(axis=1, initial=0)
        unrelated = np.mean(shared < _UNRELATED * np.diff(sample.bounds))
        self.discounting = bool(self._all and unrelated >= _LEAST_UNRELATED)
        self.note_change()

    def note_change(self) -> None:
        """Call it whenever the counts have changed."""
        # With the weight of a new message that it was measured at: the clock can move without the counts.
        self._discount: tuple[float, Discount] | None = None

    def discount(self) -> Discount:
        """Threads that score may each measure at once. They all find the same."""
        measured, weight = self._discount, self._counts.current_weight()
        if measured is None or measured[0] != weight:
            measured = self._discount = weight, self._measure()
        return measured[1]

    def groups(self, sample: LeftOut) -> Integers:
        """For each message, the campaign that it is discounted with, or the number of campaigns."""
        if not len(self.discount().excess):
            return np.full(len(sample.own_counts), len(self._all))
        member = self._membership(sample.keys, sample.bounds)
        return np.where(member.any(axis=1), member.argmax(axis=1), len(self._all))

    def weigh(self, groups: Integers, class_ids: Integers, weights: Floats) -> Floats:
        """Scale the weights of a sample's messages, so that copies have the share that they are read at."""
        totals, _, excess = self.discount()
        if not len(excess):
            return weights
        kept = self._copies(self._amounts() - excess)
        sampled = np.zeros((len(kept) + 1, len(totals)))
        np.add.at(sampled, (groups, class_ids), weights)
        others = np.maximum(totals[:, MASS] / ONE - (kept * (sampled[:-1] > 0)).sum(axis=0), 0)
        scaled: Floats = weights * (np.vstack([kept, others]) / np.maximum(sampled, 1e-30))[groups, class_ids]
        return scaled

    def arrays(self) -> NamedArrays:
        return {
            "campaigns.keys": np.concatenate([_NO_INDEX, *(each.keys for each in self._all)]),
            "campaigns.lengths": np.array([len(each.keys) for each in self._all], np.int64),
            "campaigns.witnesses": self._witnesses.copy(),
            "campaigns.sizes": self._sizes.copy(),
            "campaigns.discounting": np.array([self.discounting]),
        }

    def absorb(self, arrays: NamedArrays, alone: bool) -> None:
        """Call it after the sample's. If this model was empty, theirs are to stand `alone`."""
        # Format 1 has none, and keeps those that its sample showed.
        if "campaigns.keys" in arrays:
            if alone:
                self._use([])
                self.discounting = False
            self.discounting |= bool(arrays["campaigns.discounting"][0])
            keys = np.split(arrays["campaigns.keys"], np.cumsum(arrays["campaigns.lengths"]))
            parts = zip(keys, arrays["campaigns.witnesses"], arrays["campaigns.sizes"], strict=False)
            for campaign in [Campaign(*map(np.copy, each)) for each in parts if not self._covers(each[0])]:
                self._add(campaign)
        self.note_change()

    def _covers(self, message: Integers) -> bool:
        """Whether a known campaign is measured on keys that this message has."""
        (copy_of,) = self._membership(message, np.array([0, len(message)]))
        return bool(np.isin(self._witnesses[copy_of], message).all(axis=1).any())

    def _shared(self, keys: Integers, bounds: Integers) -> Integers:
        """For each message and campaign, how many keys they have in common."""
        shared = np.zeros((len(bounds) - 1, len(self._all)), np.int64)
        kernels.count_shared(self._index, keys, bounds, shared)
        return shared

    def _membership(self, keys: Integers, bounds: Integers) -> Flags:
        """For each message and campaign, whether it is a copy."""
        shared = self._shared(keys, bounds)
        whole = np.array([_MOST_KEYS * len(each.keys) for each in self._all])
        copies: Flags = (shared >= whole) & (shared >= _LEAST_SHARED * np.diff(bounds)[:, None])
        return copies

    def _add_copies(self, copies: list[Integers], full_sizes: Floats) -> None:
        keys, times = np.unique(np.concatenate(copies), return_counts=True)
        sizes, everywhere = np.array(list(map(len, copies))), keys[times == len(copies)]
        if len(everywhere) >= _LEAST_SHARED * sizes.mean():
            error = full_sizes.std() / full_sizes.mean() / np.sqrt(len(copies))
            means = np.array([full_sizes.mean(), sizes.mean(), error])
            self._add(
                Campaign(keys[times >= _MOST_COPIES * len(copies)], np.resize(everywhere, _WITNESSES), means)
            )

    def _add(self, campaign: Campaign) -> None:
        """The smallest others make room: this one has only begun."""
        if _KEY_BYTES * len(campaign.keys) > self._budget:
            return
        while self._all and (
            len(self._all) == _MOST_CAMPAIGNS or self.nbytes + _KEY_BYTES * len(campaign.keys) > self._budget
        ):
            smallest = self._copies(self._amounts()).sum(axis=1).argmin()
            self._use([each for at, each in enumerate(self._all) if at != smallest])
        # One that is part of another must be measured after it.
        self._use(sorted([*self._all, campaign], key=lambda each: -len(each.keys)))

    def _use(self, campaigns: list[Campaign]) -> None:
        index = np.zeros((sum(len(each.keys) for each in campaigns) // 2 + 1) * BUCKET, np.int64)
        for number, each in enumerate(campaigns):
            kernels.add_to_index(index, each.keys, number)
        self._all, self._index = campaigns, index
        self._witnesses = np.array([each.witnesses for each in campaigns], np.int64).reshape(-1, _WITNESSES)
        self._sizes = np.array([each.sizes for each in campaigns], float).reshape(-1, 3)
        self.note_change()

    def _amounts(self) -> Floats:
        table = self._counts.table
        amounts = np.empty((len(self._all), len(table.class_totals)))
        kernels.measure(table.slots, table.pool, table.stats, self._index, self._witnesses, amounts)
        return amounts

    def _copies(self, amounts: Floats) -> Floats:
        copies: Floats = amounts * np.sqrt(self._sizes[:, :1]) / DAMPED_ONE
        return copies

    def _measure(self) -> Discount:
        totals = self._counts.table.class_totals
        if not (self._all and self.discounting):
            return Discount(totals, _NO_INDEX, _NO_EXCESS)
        amounts, kept = self._amounts(), _KEPT_COPIES * self._counts.current_weight()
        # Every class loses the same share, so that a few wrong labels stay few.
        excess = amounts * (1 - kept / np.maximum(self._copies(amounts).sum(axis=1, keepdims=True), kept))
        if not excess.any():
            return Discount(totals, _NO_INDEX, _NO_EXCESS)
        totals, errors = totals.copy(), 2 * self._sizes[:, 2] + 1e-6
        for column, taken in (MASS, ONE * self._copies(excess)), (TOTAL, excess * self._sizes[:, 1:2]):
            # What is left of a class cannot be known to be less than the error in what was taken.
            totals[:, column] = np.maximum(totals[:, column] - taken.sum(axis=0), errors @ taken)
        return Discount(totals, self._index, excess)
