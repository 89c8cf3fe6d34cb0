"""Pydantic models that accept and refuse the `.kiln` files that kiln-ai 1.2.0 does.

Fields stand in the order in which Kiln writes them. Unknown keys, which Kiln drops, are kept.
"""

import getpass
import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlparse

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from kilnfmt.core.model import Pointer
from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.kiln.model.names import FUNCTION_NAME, NAME_LENGTH, name_fault, new_id, tidy_name
from kilnfmt.formats.kiln.model.tool_ids import CODE_PREFIX, parse_tool_id

NEWEST_VERSION = 1


class Fault(ValueError):
    """A refusal that knows its remedy, and which part of the field is to blame."""

    def __init__(self, message: str, hint: str = "", pointer: Pointer = ()) -> None:
        super().__init__(message)
        self.hint = hint
        self.pointer = pointer


def _validate_name(name: str) -> str:
    if fault := name_fault(name):
        nearest = tidy_name(name)[:NAME_LENGTH].strip("_ ")
        hint = f'Kiln would take "{nearest}"' if nearest else "give it a name"
        raise Fault(fault, "`kilnfmt check --fix` respells it" if "NFKD" in fault else hint)
    return name


def _validate_function_name(name: str) -> str:
    if not re.fullmatch(FUNCTION_NAME, name):
        hint = "use a lower-case letter, then up to 63 lower-case letters, digits and underscores"
        raise Fault(f"must be in snake_case, and {name!r} is not", hint)
    return name


def _validate_allowlist(entries: list[str]) -> list[str]:
    seen = set()
    for index, entry in enumerate(entries):
        tool_id = parse_tool_id(entry)
        if tool_id is None:
            hint = f"ids look like {CODE_PREFIX}<id>; `kilnfmt allow TOOL CALLEE` writes them"
            raise Fault(f"holds {entry!r}, which is not a tool id", hint, (index,))
        if tool_id.family in ("skill", "unmanaged"):
            message = f"holds {entry!r}, but code cannot call {tool_id.family} tools"
            raise Fault(message, "remove the entry", (index,))
        if entry in seen:
            raise Fault(f"holds {entry!r} twice", "remove the duplicate", (index,))
        seen.add(entry)
    return entries


def _validate_parameters(schema: dict[str, Any]) -> dict[str, Any]:
    if fault := schema_fault(schema):
        raise Fault(f"is not a valid JSON Schema: {fault.message}", fault.hint, fault.pointer)
    if schema.get("type") != "object":
        raise Fault('must have "type": "object"', "arguments always come as one object", ("type",))
    if "properties" not in schema:
        raise Fault('must have "properties"', 'for a tool with no arguments, add "properties": {}')
    return schema


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "unknown_user"


Name = Annotated[
    str,
    Field(
        description="The name that people see.", json_schema_extra={"minLength": 1, "maxLength": NAME_LENGTH}
    ),
    AfterValidator(_validate_name),
]
Allowlist = Annotated[
    list[str],
    Field(
        description="The ids of the tools that the code may call.", json_schema_extra={"uniqueItems": True}
    ),
    AfterValidator(_validate_allowlist),
]


class Document(BaseModel):
    """What every `.kiln` file starts with."""

    model_config = ConfigDict(
        extra="allow", validate_assignment=True, defer_build=True, protected_namespaces=()
    )

    v: int = Field(
        default=1, description="The version of Kiln's format.", json_schema_extra={"maximum": NEWEST_VERSION}
    )
    id: str | None = Field(default_factory=new_id, description="How other files refer to this one.")
    created_at: datetime = Field(default_factory=lambda: datetime.now().astimezone())
    created_by: str = Field(default_factory=_user)

    @field_validator("v")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version > NEWEST_VERSION:
            message = (
                f"is {version}: a newer Kiln wrote this, and version {NEWEST_VERSION} is the newest known"
            )
            raise Fault(message, "upgrade Kiln and kilnfmt, or restore the earlier file")
        return version

    @field_validator("created_at")
    @classmethod
    def _with_time_zone(cls, moment: datetime) -> datetime:
        try:
            return moment if moment.tzinfo else moment.astimezone()
        except OverflowError:
            raise Fault("is out of range", "give a real date") from None

    @model_validator(mode="after")
    def _no_internal_keys(self) -> Self:
        # Kiln never writes these two, but it validates them as its own fields when it finds them.
        extra = self.model_extra or {}
        message = "is a key that Kiln keeps for itself"
        if not isinstance(extra.get("path"), str | None):
            raise Fault(message, "remove it", ("path",))
        if extra.get("parent") is not None and not isinstance(self, ProjectFile):
            raise Fault(message, "remove it", ("parent",))
        return self


class ProjectFile(Document):
    """project.kiln"""

    name: Name
    description: str | None = Field(None, description="Notes for the team.")
    model_type: Literal["project"]


class ToolFields(Document):
    name: Name
    description: str | None = Field(default=None, description="Notes for the team. No model sees them.")
    is_archived: bool = Field(default=False, description="Hidden from pickers. It still runs where named.")
    tool_function_name: Annotated[str, AfterValidator(_validate_function_name)] = Field(
        description="What the model and other tools call it.",
        json_schema_extra={"pattern": f"^{FUNCTION_NAME}$"},
    )
    tool_description: str = Field(min_length=1, description="What the model is told about the tool.")
    parameters_schema: Annotated[dict[str, Any], AfterValidator(_validate_parameters)] = Field(
        description="A JSON Schema (Draft 2020-12) for the keyword arguments of run().",
        json_schema_extra={"required": ["type", "properties"], "properties": {"type": {"const": "object"}}},
    )
    timeout_seconds: int = Field(default=60, ge=1, description="For one call, nested calls included.")
    tool_allowlist: Allowlist = Field(default_factory=list)

    @field_validator("tool_allowlist")
    @classmethod
    def _not_itself(cls, entries: list[str], info: ValidationInfo) -> list[str]:
        own = f"{CODE_PREFIX}{info.data.get('id')}"
        if info.data.get("id") is not None and own in entries:
            raise Fault("names the tool itself", "remove the entry", (entries.index(own),))
        return entries


class ToolFile(ToolFields):
    """code_tool.kiln"""

    model_type: Literal["code_tool"]


class JudgeProperties(BaseModel):
    model_config = Document.model_config

    type: Literal["code_eval"]
    reference_keys: list[str] = Field(default_factory=list)
    timeout_seconds: int = Field(180, ge=1, le=300, description="For one call, nested calls included.")
    tool_allowlist: Allowlist = Field(default_factory=list)


class JudgeFile(Document):
    """The eval_config.kiln of a code judge."""

    name: Name
    model_name: None = None
    model_provider: None = None
    config_type: Literal["v2"]
    properties: JudgeProperties
    model_type: Literal["eval_config"]


class ServerProperties(BaseModel):
    model_config = Document.model_config


class LocalServer(ServerProperties):
    command: str = Field(pattern=r"\S", description="The program that Kiln starts.")
    args: list[str] = Field(default_factory=list)
    env_vars: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = Field(
        default_factory=dict
    )
    secret_env_var_keys: list[Annotated[str, Field(min_length=1)]] = Field(default_factory=list)
    is_archived: bool = False


class RemoteServer(ServerProperties):
    server_url: str
    headers: dict[
        Annotated[str, Field(pattern=r"^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")],
        Annotated[str, Field(pattern=r"^[^\r\n]+$")],
    ] = Field(default_factory=dict)
    secret_header_keys: list[Annotated[str, Field(min_length=1)]] = Field(default_factory=list)
    is_archived: bool = False

    @field_validator("server_url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        parts = urlparse(url)
        if url[:1].isspace() or not parts.netloc or parts.scheme not in ("http", "https"):
            raise Fault("must be an http:// or https:// URL", "give the server's full address")
        return url


class TaskServer(ServerProperties):
    task_id: str
    run_config_id: str
    name: str = Field(pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*\n?$", max_length=64)
    description: str = Field(max_length=128)
    is_archived: bool = Field(strict=True)

    @field_validator("name")
    @classmethod
    def _not_reserved(cls, name: str) -> str:
        if name == "skill":
            raise Fault("is reserved by Kiln", "choose another name")
        return name


_SERVER_TYPES: dict[str, type[ServerProperties]] = {
    "local_mcp": LocalServer,
    "remote_mcp": RemoteServer,
    "kiln_task": TaskServer,
}


class ServerFile(Document):
    """external_tool_server.kiln"""

    name: Name
    type: Literal["local_mcp", "remote_mcp", "kiln_task"]
    description: str | None = Field(None, description="Notes for the team.")
    properties: LocalServer | RemoteServer | TaskServer
    model_type: Literal["external_tool_server"]

    @field_validator("properties", mode="wrap")
    @classmethod
    def _properties_of_type(cls, value: Any, _: object, info: ValidationInfo) -> Any:
        # With no valid `type`, that one error says it all.
        return _SERVER_TYPES[info.data["type"]].model_validate(value) if "type" in info.data else value


MODELS: dict[str, type[Document]] = {
    "project_file": ProjectFile,
    "code_tool": ToolFile,
    "code_judge": JudgeFile,
    "tool_server": ServerFile,
}
"""The model for each kind of artifact."""
