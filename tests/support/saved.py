"""The ways in which editors and Windows save any text."""


def crlf(text):
    return text.replace("\n", "\r\n")


SAVED = {
    "clean": str.encode,
    "no last newline": lambda text: text.rstrip().encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: crlf(text).encode(),
    "doubled cr": lambda text: crlf(crlf(text)).encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: crlf(text).encode("utf-16"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "empty lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}
