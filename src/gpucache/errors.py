"""The errors that reach a user as one line."""


class Error(Exception):
    """Something could not be done."""

    exit_code = 1


class UsageError(Error):
    """A wrong option, value or setting."""

    exit_code = 2
