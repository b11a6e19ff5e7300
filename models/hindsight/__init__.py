"""The second pass, which reconsiders a placement in the light of later messages."""
