"""Figures and users' text, as short strings."""


def printable(text: str, most: int) -> str:
    """At most `most` characters of `text`, with those that do not print written as escapes."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:most])
    return shown + "…" * (len(text) > most)


def size(count: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= scale:
            return f"{count / scale:.4g} {unit}" if count % scale == 0 else f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def window(credits: int) -> str:
    return size(credits) if credits >= 1024 and credits % 1024 == 0 else f"{credits:,}"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if 0 < seconds < 0.9995 else f"{seconds:,.2f} s"


def rate(per_second: float) -> str:
    return f"{per_second:,.0f}/s" if per_second >= 100 else f"{per_second:.3g}/s"


def recommendation(credits: int, within: float, paced: bool) -> str:
    goal = f"within {within * 100:g}% of the best throughput" + " and twice the least latency" * paced
    return f"Smallest window {goal}: {window(credits)}"
