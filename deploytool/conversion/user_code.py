"""Modules that the user names: custom layers, and metrics."""

import contextlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from deploytool.conversion.child import first_line
from deploytool.errors import InputError


def import_named(name: str, option: str) -> ModuleType:
    """A .py file, or a module on the path or in the working directory. It may import its neighbours."""
    path = Path(name).expanduser().absolute()
    folder = str(path.parent if path.suffix == ".py" else Path.cwd())
    sys.path.append(folder)
    try:
        if path.suffix != ".py":
            return importlib.import_module(name)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec
        assert spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(path.stem, module)
        spec.loader.exec_module(module)
        return module
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {option} {name}: {first_line(error)}.") from error
    finally:
        with contextlib.suppress(ValueError):
            sys.path.remove(folder)
