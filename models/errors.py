"""The error that people see as one line, without a traceback."""


class UnbraidError(Exception):
    """Something that the user can mend. The message names the cause and says what to do."""
