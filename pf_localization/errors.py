"""The one exception that stands for bad input."""


class LocalizationError(ValueError):
    """Input that cannot be used. The message is one line for the user, and names the cause."""
