"""The exceptions that are matforge's own."""


class TraceError(TypeError):
    """The code is valid NumPy, but cannot be compiled. The message names the line."""

    __module__ = "matforge"


class RecompileWarning(RuntimeWarning):
    """A function has been traced so often that compiling probably costs more than it saves."""

    __module__ = "matforge"
