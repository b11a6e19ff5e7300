"""What the index holds of an exchange. It is derived from the text, and holds none."""

from typing import NamedTuple


class Entry(NamedTuple):
    thread: int
    place: int
    """Its place among the thread's exchanges. The opening has 0."""
    first_time: float
    last_time: float
    terms: bytes
    """Each distinct term, as four bytes with the lowest first."""
    counts: bytes
    """The weighted count of each term, as one byte."""
    vector: bytes
    """A signed byte for each dimension. Empty if the exchange is searched by its words alone."""
    digest: str
    """Of the text that the vector was made from."""
