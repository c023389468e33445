"""The page as headless Chromium shows it, on a desk and on a phone."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.report.names import CLASSES, GENE, GENE_SET, TARGET, VIEWS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CASES = [(name, width) for name in ("odd", "regression") for width in (1200, 360)]
# A report allows no script, so a page around it takes the measurements.
MEASURE = """<pre id="seen"></pre><script>
onload = () => seen.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(f => {
  const page = f.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(details => details.open = true);
  return {
    title: page.title,
    text: page.body.innerText,
    tags: [...new Set(all("*").map(element => element.localName))],
    sections: all("section").map(section => section.id),
    questions: all(".verdicts dt").map(term => term.innerText),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scales: all("img").map(image => image.naturalWidth && image.width / image.naturalWidth),
    addresses: all("[src], [href]").map(e => (e.getAttribute("src") ?? e.getAttribute("href"))),
  };
}));
</script>"""


@pytest.fixture(scope="module")
def seen(odd, regression, tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("browser"), []
    for name, width in CASES:
        report = odd if name == "odd" else regression
        page = html.escape((report.folder / "report.html").read_text(encoding="utf-8"))
        frames.append(f'<iframe width="{width}" srcdoc="{page}"></iframe>')
    host = folder / "host.html"
    host.write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, host.as_uri()], capture_output=True, check=True, timeout=240)
    measured = re.search(r'<pre id="seen">(.*?)</pre>', done.stdout.decode(), re.S)[1]
    return dict(zip(CASES, json.loads(html.unescape(measured)), strict=True))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_page_fits_and_needs_no_other_file(seen, case):
    page = seen[case]
    assert page["overflow"] == 0
    assert len(page["scales"]) >= 5
    assert min(page["scales"]) > 0.45  # every figure was drawn, and can be read
    for address in page["addresses"]:
        assert address.startswith("data:") or address.removeprefix("#") in page["sections"]


def test_the_verdict_against_single_views_comes_first(seen):
    page = seen["odd", 1200]
    order = ["verdict", "weights", "predictions", "kernels", "features", "data", "methods"]
    assert page["sections"] == order
    assert page["questions"][0].startswith("Did fusing help?")


def test_names_are_shown_and_never_run(seen):
    page = seen["odd", 1200]
    assert TARGET in page["title"]
    for name in (*VIEWS, TARGET, *CLASSES, GENE, GENE_SET):
        assert name in page["text"]
    assert not {"script", "blink", "marquee", "u"} & set(page["tags"])
