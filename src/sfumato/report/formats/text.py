"""What every format asks of a piece of text."""


def one_line(text: str) -> str:
    """Line breaks and control characters become single spaces."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def clipped(text: str, width: int) -> str:
    """One line of at most `width` characters. The middle goes, since similar names differ at the end."""
    line, half = one_line(text), (width - 3) // 2
    return line if len(line) <= width else f"{line[:half]}...{line[-half:]}"
