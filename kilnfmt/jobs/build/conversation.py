"""A conversation with a model. It is kept in the state folder, so that no commit can carry it off."""

import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from kilnfmt.core.decoding import decode_leniently, parse_object
from kilnfmt.core.paths import state_folder
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.limits import FILE_BYTES
from kilnfmt.trees.folder import FolderTree

VERSION = 1
_ID = "[0-9a-f]{8}"
# Far outside these, a time cannot be turned into local time.
_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
_LATEST = datetime(3000, 1, 1, tzinfo=UTC)


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Draft(BaseModel, frozen=True):
    """A tool and its tests, as the model or the user has written them."""

    code: str = ""
    tests: str = ""
    name: str | None = None
    """The function name that the model has proposed."""
    is_edited: bool = False
    """Whether the user has changed it since the model last saw it."""


class Conversation(BaseModel):
    """One run of the builder, and any that have resumed it. It holds no key, and no consent."""

    version: int = VERSION
    id: str = Field(default_factory=lambda: os.urandom(4).hex(), pattern=f"^{_ID}$")
    state: Literal["in progress", "complete"] = "in progress"
    updated: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC), gt=_EARLIEST, lt=_LATEST)
    project: str
    format: str
    description: str
    name: str | None = None
    """The function name that the user has chosen."""
    model: str
    base_url: str
    messages: list[Message] = []
    draft: Draft = Draft()
    saved_as: str | None = None

    @property
    def is_models_turn(self) -> bool:
        return bool(self.messages) and self.messages[-1].role == "user"


def add_message(conversation: Conversation, role: Literal["user", "assistant"], text: str) -> None:
    """Many chat templates insist that the two take turns, so one side's messages in a row are joined."""
    messages = conversation.messages
    text = text.encode(errors="replace").decode()
    if messages and messages[-1].role == role:
        text = f"{messages.pop().content}\n\n{text}"
    messages.append(Message(role=role, content=text))


def save_conversation(conversation: Conversation) -> None:
    conversation.updated = datetime.now(UTC)
    data = f"{json.dumps(conversation.model_dump(), indent=2, default=datetime.isoformat)}\n".encode()
    if len(data) > FILE_BYTES:
        raise KilnfmtError(f"the conversation has passed {FILE_BYTES >> 20} MiB", "start a new one")
    write_atomic(_folder() / f"{conversation.id}.json", data, mode=0o600)


def load_conversation(id: str) -> Conversation:
    path = _folder() / f"{id}.json"
    if not (re.fullmatch(_ID, id) and path.exists()):
        raise KilnfmtError(f"no conversation has the id `{id}`", "`kilnfmt build --list` shows them")
    hint = "mend it or delete it"
    try:
        content = FolderTree(str(path.parent)).read(path.name)
        data = parse_object(path.name, decode_leniently(path.name, content))
    except KilnfmtError as error:
        raise KilnfmtError(f"in {path.parent}, {error.message}", hint) from None
    if isinstance(version := data.get("version"), int) and version > VERSION:
        raise KilnfmtError(f"a newer kilnfmt wrote {path}", "upgrade kilnfmt")
    try:
        return Conversation.model_validate(data | {"id": id})
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise KilnfmtError(f"{path} is damaged: `{field}`: {first['msg']}", hint) from None


def conversation_ids() -> list[str]:
    return [path.stem for path in _folder().glob("*.json") if re.fullmatch(_ID, path.stem)]


def _folder() -> Path:
    return Path(state_folder(), "conversations")
