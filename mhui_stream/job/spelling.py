"""The ways in which one name of an item, a store or a category may be written."""

import re
import unicodedata

_TYPESET = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---", "\xad\u200b\ufeff")
_A_CODE = re.compile(r"[^\s\d]*\d\S*|\S")


def tidied(name: str) -> str:
    """Without what never tells two names apart: spaces at the ends, and how an accent is stored."""
    return unicodedata.normalize("NFC", name.strip() or name)


def folded(name: str) -> str:
    """Also without its case, width, spacing, curly punctuation or a final point."""
    plain = name
    if not name.isascii():  # the forms of some letters have a case, and the cases of some another form
        plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
        plain = plain.translate(_TYPESET)
    return " ".join(plain.lower().split()).rstrip(". ") or name


def is_code(name: str) -> bool:
    """Whether it is like `85123a` or `M`, in which case may well matter."""
    return bool(_A_CODE.fullmatch(name))
