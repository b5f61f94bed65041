"""Users' text, made safe to print."""


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def encodable(text: str) -> str:
    """A file name that is not UTF-8 reaches Python with lone surrogates, which no file can hold."""
    return text.encode(errors="backslashreplace").decode()
