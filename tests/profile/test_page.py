"""The HTML page, as a real browser lays it out."""

import html
import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.profile.building import profiled, words

NAME = '<img src=x onerror="document.title=1"></title></style>&amp;{{7*7}}'
# The page allows no scripts, so another page puts it in a frame and measures it.
MEASURE = """<!doctype html><meta charset="utf-8">
<iframe width="WIDTH" height="900" src="page.html"></iframe><pre></pre>
<script>onload = () => {
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  const inside = shape => {
    const box = shape.getBoundingClientRect(), frame = shape.ownerSVGElement.getBoundingClientRect();
    return box.left >= frame.left - 1 && box.right <= frame.right + 1
      && box.top >= frame.top - 1 && box.bottom <= frame.bottom + 1;
  };
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    foreign: all("img, script, link, iframe").length + frames[0].performance.getEntriesByType("resource").length,
    charts: all("svg").map(chart => chart.getBoundingClientRect().height),
    outside: all("text, circle, rect, polyline").filter(shape => !inside(shape)).map(shape => shape.outerHTML),
    bars: all("#timeline .bar").length,
    deadLinks: all("a").filter(link => !page.getElementById(link.getAttribute("href").slice(1))).length,
    shades: Object.fromEntries(all("#code tr[id]").map(row => [row.id, getComputedStyle(row).backgroundColor])),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs the chromium browser")
@pytest.mark.parametrize("width", [1200, 420])
def test_the_page_in_a_browser(tmp_path, width):
    profile = profiled("strided", words(1 << 20), words(1 << 15), 32, grid=128, target="gfx1151")
    rows = tuple(replace(row, source=f"{NAME}.c:1") for row in profile.instructions)
    replace(profile, kernel=NAME, instructions=rows).save(tmp_path / "page.html")
    (tmp_path / "measure.html").write_text(MEASURE.replace("WIDTH", str(width)))
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom"]
    done = subprocess.run([*command, (tmp_path / "measure.html").as_uri()], capture_output=True, text=True, timeout=300)
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.DOTALL)[1]))

    assert seen["title"].startswith(NAME) and f"{NAME}.c:1" in seen["text"] and seen["foreign"] == 0
    assert all(word in seen["text"] for word in ("uncoalesced", "Roofline", "Infinity Cache", "SQ_WAVES", "modelled"))
    assert len(seen["charts"]) == 3 and min(seen["charts"]) > 50 and seen["bars"] > 50
    assert (seen["outside"], seen["deadLinks"], seen["overflow"]) == ([], 0, 0)
    opacity = {name: float(re.findall(r"[\d.]+", shade)[3]) for name, shade in seen["shades"].items()}
    worst = max(profile.instructions, key=lambda row: sum(row.modelled.stalls.values()))
    assert len(opacity) == len(rows) and max(opacity, key=opacity.get) == f"at{worst.address}"


def test_hits_with_no_lane_active_are_not_counted_as_accesses(tmp_path):
    profile = profiled("copy", words(1024), words(1024))
    rows = tuple(replace(row, exact=replace(row.exact, hits=2 * row.exact.hits)) for row in profile.instructions)
    replace(profile, instructions=rows).save(tmp_path / "page.html")
    assert "lines: 8, bytes: 1024" in (tmp_path / "page.html").read_text("utf-8")  # 64 lanes of 16 bytes
