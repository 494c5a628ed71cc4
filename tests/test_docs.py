"""The manual's examples run, its jobs load, its commands parse and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from mhui_stream.cli.options import build_parser
from mhui_stream.job import build_job
from mhui_stream.job.loading import KEYS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name
    )


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@pages_with("toml")
def test_jobs_load(page):
    for block in blocks(page, "toml"):
        build_job(tomllib.loads(block))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    for block in blocks(page, "(?:sh|bash|console)"):
        for command in re.findall(
            r"^(?:\$ )?mhui-stream ([^|>&\n]*)", block.replace("\\\n", ""), re.MULTILINE
        ):
            words = shlex.split(command, comments=True)
            build_parser().parse_args(words)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_job_reference_has_every_key():
    reference = (ROOT / "docs/job-reference.md").read_text()
    assert [key for key in KEYS if not re.search(rf"[`\[.]{key.rpartition('.')[2]}[`\]]", reference)] == []
