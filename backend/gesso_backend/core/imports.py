"""Which package a failed import is to be blamed on. This module needs none itself."""

import re
import traceback

from gesso_backend.core.errors import summary


def problem(error: BaseException) -> str:
    """To follow the name of a Python: "lacks the package numpy".

    Libraries wrap what went wrong in pages of advice, or in an error about another module, so the first error counts.
    """
    error = _first(error)
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        return f"lacks the package {error.name}"
    package = _culprit(error)
    return f"has a broken package{f', {package}' if package else ''} ({summary(error)})"


def _culprit(error: BaseException) -> str:
    """The package of what could not be imported, or else the innermost one that was running."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return error.name.partition(".")[0]
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        files.append(error.filename or "")
    if isinstance(error, ImportError):
        files.append(error.path or "")
    return next(filter(None, map(package_in, reversed(files))), "")


def _first(error: BaseException) -> BaseException:
    if error.__cause__:
        return _first(error.__cause__)
    return _first(error.__context__) if isinstance(error.__context__, ImportError | OSError) else error


def package_in(text: str) -> str:
    """The first installed package that has a file named in the text, or an empty string."""
    match = re.search(r"(?:site|dist)-packages[\\/](\w+)", text)
    return match[1] if match else ""
