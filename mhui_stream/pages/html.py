"""Builds a page that needs no other file and no network: its styles, scripts and data are inside it."""

import base64
import hashlib
import html
from importlib.resources import files
from typing import Any

import msgspec

from mhui_stream.job import Job

_SHARED_SCRIPTS = ("elements", "charts", "bundles")


def job_summary(job: Job) -> dict[str, Any]:
    """What a page says of a job. It leaves out `[kafka]`, which may hold secrets."""
    window = job.window
    if window.size is None:
        span = "All the input as one window"
    elif window.by_time:
        span = f"{window.size} window, every {window.slide} ({window.timezone})"
    else:
        span = f"Window of {window.length:,} transactions, every {window.step:,}"
    return {
        "name": job.name,
        "window": span,
        "slides": window.size is not None,
        "conditions": job.describe_conditions(),
        "measure": job.mine.measure.replace("_", " "),
        "timezone": window.timezone if window.by_time else None,
    }


def build_page(script_name: str, title: str, data: object) -> str:
    """A page that runs `assets/SCRIPT_NAME.js` on `data`. Its policy lets no other script run."""
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS, script_name))])
    style = _asset("style.css")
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
