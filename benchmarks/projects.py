"""Generate Kiln projects of distinct tools that call each other, the same ones every time."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.realistic import realistic_body

WORDS = """account address amount basket batch budget carrier category city coupon currency customer discount
email invoice label ledger margin order parcel payment price product rating refund region route shift
status stock supplier ticket total vendor voucher weight zone""".split()  # noqa: SIM905

# Each takes `text` and an optional `limit`, so that any tool can call any other.
BODIES = (
    '''import re
from collections import Counter

{Name}_PATTERN = re.compile(r"[a-z]{{{n},}}")
IGNORED = {{"{a}", "{b}", "the", "and"}}


def run(text: str, limit: int = {n}) -> dict[str, object]:
    """Rank the words of a {a} note."""
    words = [w for w in {Name}_PATTERN.findall(text.lower()) if w not in IGNORED]
    counts = Counter(words)
    result: dict[str, object] = {{"{a}": [word for word, _ in counts.most_common(limit)]}}
    if not words:
        result["warning"] = "no {b} found"
{calls}    return result
''',
    """import json
import statistics


def parse_{a}(text):
    try:
        rows = json.loads(text)
    except ValueError:
        return []
    return [row for row in rows if isinstance(row, dict) and "{b}" in row]


def run(text, limit={n}):
    values = [float(row["{b}"]) for row in parse_{a}(text)[:limit]]
    result = {{"count": len(values)}}
    if values:
        result["mean_{b}"] = round(statistics.mean(values) * {n}, 2)
{calls}    return result
""",
    """from dataclasses import asdict, dataclass
from datetime import date, timedelta


@dataclass
class {Name}:
    {a}: str
    days: int = {n}

    def due(self, start: date) -> str:
        return (start + timedelta(days=self.days)).isoformat()


def run(text: str, limit: int = {n}) -> dict:
    entries = [{Name}(part.strip(), n) for n, part in enumerate(text.split(",")) if part]
    result: dict = {{"entries": [asdict(entry) for entry in entries[:limit]]}}
    result["{b}_due"] = [entry.due(date(2026, 1, 1)) for entry in entries]
{calls}    return result
""",
    """import csv
import io
from decimal import Decimal, InvalidOperation

RATES = {{"{a}": Decimal("0.{n}"), "other_{b}": Decimal("1.{n}")}}


def run(text: str, limit: int = {n}) -> dict[str, str]:
    total = Decimal(0)
    for number, row in enumerate(csv.reader(io.StringIO(text))):
        if number >= limit or len(row) < 2:
            break
        try:
            total += Decimal(row[1]) * RATES.get(row[0], Decimal(1))
        except InvalidOperation:
            continue
    result = {{"{b}_total": str(total)}}
{calls}    return result
""",
)
LIBRARY_BODIES = (
    """import httpx

BASE_URL = "https://{a}.example.com/v{n}"


def run(text: str, limit: int = {n}) -> dict[str, object]:
    with httpx.Client(base_url=BASE_URL, timeout=10) as client:
        response = client.get("/{b}", params={{"query": text, "limit": limit}})
    if response.status_code == 404:
        return {{"{b}": None}}
    response.raise_for_status()
    result: dict[str, object] = {{"{b}": response.json()}}
{calls}    return result
""",
    """from pydantic import BaseModel, Field, ValidationError


class {Name}(BaseModel):
    {a}: str
    {b}_count: int = Field(default={n}, ge=0)


def run(text: str, limit: int = {n}) -> dict[str, object]:
    try:
        entry = {Name}.model_validate_json(text)
    except ValidationError as error:
        return {{"errors": error.error_count()}}
    result: dict[str, object] = {{"{a}": entry.{a}[:limit], "count": entry.{b}_count}}
{calls}    return result
""",
)


def write_project(
    root: Path,
    tools: int,
    callees: Callable[[int], list[int]] | None = None,
    *,
    packages: bool = True,
    realistic: bool = False,
) -> None:
    """With `packages`, a tenth of the tools import httpx or pydantic. A quarter call one or two earlier ones.

    `callees` gives each tool's allowlist instead. `realistic` ones are longer, and all have a client.
    """
    chance = random.Random(tools)
    _write(root, "project", "100000000000", "Benchmark", description=None)
    names: list[str] = []
    for number in range(tools):
        a, b = chance.sample(WORDS, 2)
        names.append(f"{a}_{b}_{number}")
        called = chance.sample(range(number), min(number, chance.choice((0, 0, 0, 0, 0, 0, 1, 2))))
        allowed, called = (callees(number), []) if callees else (called, called)
        calls = "".join(f'    result["{names[n]}"] = tools.{names[n]}(text=text, limit=3)\n' for n in called)
        # Neither the first tool, which is the one served, nor the last, which is the one edited.
        body = LIBRARY_BODIES[number // 10 % 2] if packages and number % 10 == 5 else chance.choice(BODIES)
        if realistic:
            body = realistic_body(chance)
        code = body.format(a=a, A=a.upper(), b=b, n=number + 2, Name=a.title() + b.title(), calls=calls)
        properties = {
            "text": {"type": "string", "description": f"The {a} to read."},
            "limit": {"type": "integer", "minimum": 1, "description": f"The most {b} entries to use."},
        }
        name = names[-1].replace("_", " ").title()
        folder = root / "code_tools" / f"{_id(number)} - {name}"
        _write(
            folder,
            "code_tool",
            _id(number),
            name,
            description=None,
            is_archived=False,
            tool_function_name=names[-1],
            tool_description=f"Work out the {b} of a {a}.",
            parameters_schema={"type": "object", "properties": properties, "required": ["text"]},
            timeout_seconds=60,
            tool_allowlist=[f"kiln_tool::code::{_id(n)}" for n in allowed],
        )
        (folder / "tool.py").write_text("from kiln import tools\n" * bool(called) + code)
    _write(_task(root), "task", "400000000000", "Answer", instruction="Answer.")


def write_runs(root: Path, count: int) -> None:
    for number in range(count):
        _write(_task(root) / "runs" / _id(number), "task_run", _id(number), "Run", input=f"Question {number}")


def write_data(root: Path, megabytes: int) -> None:
    """JSON files of 10 MB that have nothing to do with tools. They share one file's space on the disk."""
    (root / "data").mkdir()
    (root / "data/0.json").write_text(json.dumps([{"text": "a" * 986}] * 10_000))
    for number in range(1, megabytes // 10):
        (root / f"data/{number}.json").hardlink_to(root / "data/0.json")


def _id(number: int) -> str:
    return str(200_000_000_000 + number)


def _task(root: Path) -> Path:
    return root / "tasks" / "400000000000 - Answer"


def _write(folder: Path, model_type: str, id: str, name: str, **fields: Any) -> None:
    head = {"v": 1, "id": id, "created_at": "2026-01-01T00:00:00Z", "created_by": "benchmark", "name": name}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{model_type}.kiln").write_text(
        json.dumps(head | fields | {"model_type": model_type}, indent=2)
    )
