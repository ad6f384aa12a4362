"""Comparisons as one HTML page that needs nothing else."""

import hashlib
import html
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from polcli.showing.comparison import Comparison, Pair
from polcli.text import printable

_SCRIPT = """
addEventListener("input", ({target}) => {
  const section = target.closest("section");
  section.style.setProperty("--at", target.value + "%");
  for (const slider of section.querySelectorAll("input")) slider.value = target.value;
});
"""


def _text(text: str) -> str:
    return html.escape(printable(text))


def _pair(pair: Pair, kind: str) -> str:
    images = (
        f'<img class="{side}" alt="{side}" width="{pair.width}" height="{pair.height}" loading="lazy" '
        f'src="data:image/jpeg;base64,{b64encode(data).decode()}">'
        for side, data in (("before", pair.before), ("after", pair.after))
    )
    slider = '<input type="range" step="0.5" aria-label="Where before ends and after begins">'
    return f'<div class="pair {kind}">{"".join(images)}{slider}</div>'


def _section(comparison: Comparison) -> str:
    places = "".join(_pair(each, "place") for each in comparison.places)
    return (
        f"<section><h2>{_text(comparison.name)}</h2><p>{_text(comparison.caption)}</p>\n"
        f'{_pair(comparison.whole, "whole")}\n<div class="places">{places}</div></section>'
    )


def page(comparisons: Sequence[Comparison]) -> bytes:
    template = Template((files("polcli.showing") / "page.html").read_text("utf-8"))
    script_hash = "sha256-" + b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    sections = "\n".join(map(_section, comparisons))
    return template.substitute(sections=sections, script=_SCRIPT, script_hash=script_hash).encode()
