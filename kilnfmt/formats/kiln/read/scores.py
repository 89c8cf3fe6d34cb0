"""The scores that an eval expects of its judges."""

import re
from typing import Any

from kilnfmt.formats.kiln.read.children import dig, text_at


def score_key(name: str) -> str:
    """As Kiln makes it: `overall_rating` for "Overall Rating"."""
    return re.sub("[^a-z0-9_]", "", name.strip().lower().replace(" ", "_"))


def score_keys(evaluation: Any) -> list[str]:
    """The keys for a parsed `eval.kiln`."""
    scores = dig(evaluation, ("output_scores",))
    names = [text_at(score, "name") for score in scores] if isinstance(scores, list) else []
    return list(dict.fromkeys(score_key(name) for name in names if name is not None))
