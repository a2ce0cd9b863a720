"""The Core property types that Python lacks.

A plain `int` is sent as a Java long, a `float` as a double and a `str` as a string. These classes choose a narrower
type, which makes the message smaller and so cheaper in credit. Each equals the plain value that it holds, and `Message`
checks its range.
"""

__all__ = ["Byte", "Char", "Float", "Int", "Short"]


class _Integer(int):
    __slots__ = ()
    __str__ = int.__repr__

    def __repr__(self) -> str:
        return f"{type(self).__name__}({int(self)})"


class Byte(_Integer):
    """A signed 8-bit integer."""

    __slots__ = ()


class Short(_Integer):
    """A signed 16-bit integer."""

    __slots__ = ()


class Int(_Integer):
    """A signed 32-bit integer."""

    __slots__ = ()


class Float(float):
    """A 32-bit floating-point number."""

    __slots__ = ()
    __str__ = float.__repr__

    def __repr__(self) -> str:
        return f"Float({float(self)!r})"


class Char(str):
    """One UTF-16 unit."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"Char({str(self)!r})"
