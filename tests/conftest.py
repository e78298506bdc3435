import signal

import pytest

# A shell's background job starts with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test reads the user's cache, or reaches an adb server that it did not start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEPLOYTOOL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DEPLOYTOOL_LOCKS", str(tmp_path_factory.mktemp("locks")))
        patch.setenv("DEPLOYTOOL_ADB_SERVER", "none")
        patch.delenv("ANDROID_SERIAL", raising=False)
        yield


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
