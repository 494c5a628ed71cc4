import json
import re
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from mhui_stream.cli.main import main
from tests.results.samples import write_sales


# Playwright keeps an event loop running in this thread, so it must not outlive a module.
@pytest.fixture(scope="module")
def browser(program):
    chromium = shutil.which("chromium-browser") or shutil.which("google-chrome") or program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that fails the test if a script fails, breaks the page's policy or reaches for the network."""
    page = browser.new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    local = ("file:", "data:", "http://127.0.0.1:")
    page.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield page
    page.close()
    assert not problems


@pytest.fixture
def reported(tmp_path):
    """Writes a report on some sales, or with None on the job's topic. Gives its address and its data."""

    def run(sales, *words):
        out = tmp_path / "report.html"
        command = ["replay"] if sales is None else ["mine", str(write_sales(tmp_path / "sales.jsonl", sales))]
        assert main([*command, *words, "--out", str(out)]) == 0
        data = json.loads(re.search(r'id="data">(.*?)</script>', out.read_text())[1])
        return SimpleNamespace(url=out.as_uri(), data=data)

    return run
