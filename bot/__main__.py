"""Lets `python -m bot` stand in for `unbraid`."""

from bot.cli import main

main()
