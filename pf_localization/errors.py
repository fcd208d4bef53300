"""The one exception that stands for bad input."""


class LocalizationError(ValueError):
    """Input that cannot be used. The message is one line for the user, and names the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())


def printable(line: str) -> str:
    """A line in which a name from a bag or a file cannot act as a command to the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
