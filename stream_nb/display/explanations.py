"""What an explanation holds besides its tokens, for people to read."""

from stream_nb.results import Evidence, Explanation


def other_parts(explanation: Explanation) -> list[Evidence]:
    """With the explanation's tokens, these add up to its score."""
    other_tokens = explanation.rest - sum(trait.weight for trait in explanation.traits)
    return [
        *explanation.traits,
        Evidence("all other tokens", other_tokens),
        Evidence("prior", explanation.prior),
    ]


def about_doubt(doubt: str) -> str:
    return f"Unsure whatever the probability: {doubt}."
