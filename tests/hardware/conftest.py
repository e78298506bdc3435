from tests.phone.lab import lab, reach  # noqa: F401
