"""The code of tools as people write them: about 100 lines, with a client, a model, helpers and handlers."""

import random

_HEAD = '''"""Work with the {a} records of the {b} service."""

import json
import logging
import os
import re
from dataclasses import asdict, dataclass, field
from typing import Any

{imports}

logger = logging.getLogger(__name__)
PAGE_SIZE = {n}
FIELDS = ("id", "{a}", "{b}", "updated")


class {Name}Error(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Settings:
    token: str
    url: str = "https://{a}.example.com/v{n}"
    timeout: float = 10

    @classmethod
    def from_environment(cls) -> "Settings":
        token = os.environ.get("{A}_TOKEN")
        if not token:
            raise {Name}Error("{A}_TOKEN is not set")
        return cls(token, os.getenv("{A}_URL", cls.url).rstrip("/"))


@dataclass
class {Name}:
    id: str
    {a}: str
    tags: list[str] = field(default_factory=list)

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "{Name}":
        tags = [str(tag).lower() for tag in row.get("tags", []) if tag]
        return cls(str(row["id"]), row.get("{a}") or "unknown", tags)


class Client:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
'''

# Each has its import, the rest of the constructor, and a `search`.
_CLIENTS = (
    (
        "import requests",
        """        self.session = requests.Session()
        self.session.headers.update({{"Authorization": f"Bearer {{settings.token}}"}})

    def _request(self, method: str, path: str, **options: Any) -> Any:
        url = f"{{self.settings.url}}/{{path}}"
        response = self.session.request(method, url, timeout=self.settings.timeout, **options)
        if response.status_code >= 400:
            raise {Name}Error(f"{{method}} {{path}}: {{response.text}}", response.status_code)
        return response.json()

    def search(self, query: str, limit: int) -> list[dict[str, Any]]:
        return self._request("GET", "{b}", params={{"q": query, "limit": limit}})["items"]
""",
    ),
    (
        "import httpx",
        """        self.http = httpx.Client(base_url=settings.url, headers={{"X-Key": settings.token}})

    def search(self, query: str, limit: int) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        params = {{"query": query, "fields": ",".join(FIELDS)}}
        while len(rows) < limit:
            page = self.http.get("/{b}", params=params).raise_for_status().json()
            rows.extend(page["data"])
            if not page.get("next"):
                break
            params["cursor"] = page["next"]
        return rows
""",
    ),
    (
        "import openai",
        """        self.api = openai.OpenAI(api_key=settings.token, timeout=settings.timeout)

    def search(self, query: str, limit: int) -> list[dict[str, Any]]:
        reply = self.api.chat.completions.create(
            model=os.getenv("{A}_MODEL", "small"),
            messages=[
                {{"role": "system", "content": f"List {{limit}} {b} records as JSON."}},
                {{"role": "user", "content": query}},
            ],
        )
        return json.loads(reply.choices[0].message.content or "[]")
""",
    ),
    (
        "import boto3",
        """        self.bucket = os.environ["{A}_BUCKET"]
        self.s3 = boto3.client("s3", aws_session_token=settings.token)

    def search(self, query: str, limit: int) -> list[dict[str, Any]]:
        listing = self.s3.list_objects_v2(Bucket=self.bucket, Prefix=query, MaxKeys=limit)
        rows = []
        for entry in listing.get("Contents", []):
            body = self.s3.get_object(Bucket=self.bucket, Key=entry["Key"])["Body"]
            rows.append(json.loads(body.read()))
        return rows
""",
    ),
    (
        "import sqlite3",
        """        self.database = sqlite3.connect(os.path.expanduser("~/{a}.db"))
        self.database.row_factory = sqlite3.Row

    def search(self, query: str, limit: int) -> list[dict[str, Any]]:
        statement = f"SELECT {{', '.join(FIELDS)}} FROM {b}s WHERE {a} LIKE ? LIMIT ?"
        try:
            return [dict(row) for row in self.database.execute(statement, (f"%{{query}}%", limit))]
        except sqlite3.Error as error:
            raise {Name}Error(f"the query failed: {{error}}") from error
""",
    ),
)

_TAIL = '''

def clean_query(text: str) -> str:
    query = re.sub(r"\\s+", " ", text).strip()
    if len(query) < 2:
        raise ValueError(f"{{text!r}} is too short")
    return query


def summary_of(entries: list[{Name}]) -> str:
    lines = [f"Found {{len(entries)}} {a} records:"]
    for number, entry in enumerate(entries, 1):
        line = f"{{number}}. {{entry.{a}}} ({{entry.id}})"
        if entry.tags:
            line += " [" + ", ".join(sorted(entry.tags)) + "]"
        lines.append(line)
    return "\\n".join(lines)


def run(text: str, limit: int = PAGE_SIZE) -> dict[str, Any]:
    """Search the {b} service."""
    result: dict[str, Any] = {{"query": text}}
    try:
        rows = Client(Settings.from_environment()).search(clean_query(text), min(limit, PAGE_SIZE))
        entries = [{Name}.from_row(row) for row in rows]
        result["summary"] = summary_of(entries)
        result["entries"] = [asdict(entry) for entry in entries]
    except {Name}Error as error:
        logger.error("the search for %s failed: %s", text, error)
        return {{"error": str(error), "status": error.status}}
    except (KeyError, ValueError) as error:
        return {{"error": json.dumps(f"bad input: {{error}}")}}
{calls}    return result
'''


def realistic_body(chance: random.Random) -> str:
    """A template with the fields of those in `projects.py`."""
    imports, client = chance.choice(_CLIENTS)
    return _HEAD.replace("{imports}", imports) + client + _TAIL
