"""A thread's title, question, answer and state, in people's own words."""

from models.summary.summariser import Summariser
from models.summary.values import Analysis, Quote, Standing, State, Summary
from models.summary.wording import summarise

__all__ = ["Analysis", "Quote", "Standing", "State", "Summariser", "Summary", "summarise"]
