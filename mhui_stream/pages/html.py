"""Builds a page that needs no other file and no network: its styles, scripts and data are inside it."""

import base64
import hashlib
import html
from collections.abc import Sequence
from importlib.resources import files

import msgspec

_SHARED_SCRIPTS = (
    "dom",
    "words",
    "address",
    "series",
    "parts",
    "chart",
    "lists",
    "period",
    "pinned",
    "frame",
)
_STYLES = ("base", "layout", "lists", "chart", "print")


def build_page(scripts: Sequence[str], title: str, data: object) -> str:
    """A page that runs the shared scripts and then its own on `data`. Its policy lets no other script run."""
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS, *scripts))])
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    policy = (
        f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    # Only "<" can end a script element or open a comment in it, and in JSON it is always inside a string.
    embedded = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{embedded}</script>
<script>{script}</script>
</html>
"""


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
