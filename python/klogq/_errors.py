"""The exceptions and warnings. Their messages are those of the command line."""

import warnings


class Error(Exception):
    """Any failure of klogq. The message names the file or the place in the SQL, and the cause."""


class UsageError(Error, ValueError):
    """An option or an argument is invalid."""


class QueryError(Error):
    """The SQL, the name of a saved query or a parameter is wrong."""


class InputError(Error, OSError):
    """A file, a directory or a URL could not be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """A query needed more memory than `memory_limit` allows."""


class KlogqWarning(UserWarning):
    """Something to know about an answer, such as a year that had to be guessed."""


class DamagedInputWarning(KlogqWarning):
    """An input was only partly read, so the answer may lack rows."""


for _class in (Error, *Error.__subclasses__(), KlogqWarning, DamagedInputWarning):
    _class.__module__ = "klogq"

# Python would show this once for each line of code. The user's own filters still come first.
warnings.simplefilter("always", DamagedInputWarning, append=True)
