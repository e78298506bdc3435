"""deploytool report"""


def command() -> None:
    """Not built yet."""
