"""deploytool history"""


def command() -> None:
    """Not built yet."""
