from tests.phone.lab import lab  # noqa: F401
