"""Failures that users see. A message names the cause, then the remedy; the CLI prints it with no traceback."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    REGRESSION = 1
    BAD_INPUT = 2
    MEASUREMENT_FAILED = 3
    INCONCLUSIVE = 4


class DeployError(Exception):
    exit_code = Exit.MEASUREMENT_FAILED


class InputError(DeployError):
    """A file, option or setting is wrong."""

    exit_code = Exit.BAD_INPUT


class DeviceError(DeployError):
    """A device or a measurement failed, and would fail again."""


class TransientError(DeviceError):
    """A device was lost or stopped answering; the same step may work once it is back."""
