"""A review as one page that needs no other file and can reach no server."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from kilnfmt import __version__
from kilnfmt.core.wording import counted, first_few
from kilnfmt.languages.library import KINDS
from kilnfmt.report import review
from kilnfmt.report.html import code, graph
from kilnfmt.report.terminal import visible
from kilnfmt.review.model import RISKS, Review, ReviewedItem


def review_html(result: Review) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_as_text
    )
    environment.filters |= {
        "counted": counted,
        "first_few": first_few,
        "shown": code.shown,
        "spoken": code.spoken,
    }
    style = _template("review.css")
    script = _template("review.js")
    # Only this script and this style may run, so a slip in escaping still could not run or load anything.
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    return environment.from_string(_template("review.html")).render(
        review=result,
        wording=review,
        titles={items[0]: title for title, items in review.sections(result).items() if title},
        graph=graph.call_graph(result),
        box_size=(graph.WIDTH, graph.HEIGHT),
        listings=code.listings,
        metadata=_metadata,
        kinds=KINDS,
        risks=RISKS,
        version=__version__,
        policy=Markup(f"{policy}; base-uri 'none'; form-action 'none'"),
        style=Markup(style),
        script=Markup(script),
    )


def _as_text(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _metadata(item: ReviewedItem) -> Markup:
    """Coloured only where it is all there is to read: else it would be most of a large page's elements."""
    text = item.mask(json.dumps(item.artifact.behaviour, indent=2, ensure_ascii=False))
    lines = text.split("\n")
    has_code = bool(item.artifact.sources)
    return Markup("\n").join(map(code.shown, lines) if has_code else code.highlighted(lines, "json"))


def _template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
