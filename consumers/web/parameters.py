"""The parameters in a request's query string."""

from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request


class WholeNumber(NamedTuple):
    name: str
    description: str
    default: int
    least: int
    most: int

    def read(self, request: Request) -> int:
        text = request.query_params.get(self.name, str(self.default))
        if not (
            text.isascii() and text.isdecimal() and len(text) < 20 and self.least <= int(text) <= self.most
        ):
            raise HTTPException(422, f"{self.name} must be a whole number from {self.least} to {self.most}")
        return int(text)


TOP = WholeNumber("top", "How many tokens.", default=10, least=1, most=1000)
LIMIT = WholeNumber("limit", "How many messages.", default=10, least=1, most=100)
ALL_PROBABILITIES = WholeNumber(
    "all_probabilities", "1 lists every class, even past 200 classes.", default=0, least=0, most=1
)
SINCE = WholeNumber(
    "since", "Leave out samples up to this time, in seconds since the epoch.", default=0, least=0, most=10**11
)
