"""The layer that meets people: Matrix, chat commands, the console and the command line."""
