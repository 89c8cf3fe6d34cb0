"""What a secret is, for every job. This is a net for slips, and no proof that there are none.

Here a text is taken as it stands. `redaction` looks through JSON, escapes, base64 and compression.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from kilnfmt.core.packing import unescaped

HIDDEN = "HIDDEN"
"""How every stand-in of a snapshot begins."""
SHORTEST = 6
"""A shorter text turns up by chance, so it is a secret only where its name says so."""
PRIVATE_KEY = "a private key"


class Secret(NamedTuple):
    value: str
    kind: str = "a secret"
    """In words for a message."""
    is_plain: bool = True
    """Whether it is sure enough to be reported. What is only likely is still kept out of a snapshot."""
    name: str = ""
    """What it stands under, if anything."""


Sighting = tuple[int, int, Secret]
"""Where in a text a secret starts and ends."""

# What a name says of its value:
#   password  it is a secret, whatever it looks like
#   token     it is one unless it is a word or a sentence
#   key       it is one only if it looks random, as a ticket's id or a file's name does not
_Hint = Literal["password", "token", "key"]
_PASSWORD_NAME = re.compile(
    r"(?:pass_?(?:wor)?d|pass_?phrase|passcode|secret|credential|authorization"
    r"|(?:api|access|private|secret)_?key|(?:^|_)(?:pwd|otp|cvv|cvc))"
    r"s?(?:_(?:value|string|data|confirm|confirmation|base64|b64|\d+))?$"
)
_TOKEN_NAME = re.compile(r"token(?:_value)?$|(?:^|_)(?:auth|cookie|pat|jwt|pass|pw|bearer|pin)$|._key$")
_KEY_NAME = re.compile(
    r"(?:^|_)(?:keys?|tokens|cookies|app_?id|sid|sig|signature|session)$|sess(?:ion)?_?id$"
)
_PAGING_NAME = re.compile(r"page|next|cursor|continuation")
_LOOKUP_NAME = re.compile(
    r"(?:^|_)(?:public|primary|foreign|sort|partition|range|row|cache|idempotency|issue|ticket|epic|parent"
    r"|project|space|object|file|s3|routing|group|lookup|config|dedup|translation)_key$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-. \[]+")

_SHAPES = {
    "an API key": r"\b(?:sk-(?=[\w-]{0,200}\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|AIza[\w-]{35}"
    r"|(?:hf|gsk|whsec)_[A-Za-z0-9]{30,}|SG\.[\w-]{22}\.[\w-]{43})",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "an access token": r"\b(?:gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}"
    r"|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}|ya29\.[\w.-]{30,})|(?<!\d)\d{8,10}:AA[\w-]{33}",
    "a JSON web token": r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]++\.[\w-]{8,}",
    "a bearer token": r"(?<=[Bb]earer )(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}=*",
    "a webhook's secret": r"(?:(?<=hooks\.slack\.com/services/)|(?<=discord\.com/api/webhooks/))[\w/-]{24,}",
    # A key that is cut off has no last line.
    PRIVATE_KEY: r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,6}-----"
    r"(?=[\s\S]{0,200}?[A-Za-z0-9+/]{16})"
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{1,50}-----|(?:\s*+[A-Za-z0-9+/=]++)*)",
}
_SHAPE = re.compile("|".join(f"({pattern})" for pattern in _SHAPES.values()), re.ASCII)
# Far quicker than the patterns above, and true of any text that they match.
_SHAPE_CUES = (
    *("sk-", "k_live", "k_test", "AIza", "hf_", "gsk_", "whsec_", "SG.", "AKIA", "ASIA", "ghp_", "gho_"),
    *("ghu_", "ghs_", "ghr_", "_pat_", "glpat", "xox", "npm_", "pypi-", "ya29", ":AA", "eyJ", "earer "),
    *("hooks", "PRIVATE KEY"),
)
_LIBRARY_DETECTORS = (
    *("AWSKeyDetector", "DiscordBotTokenDetector", "GitHubTokenDetector", "JwtTokenDetector"),
    *("MailchimpDetector", "NpmDetector", "SendGridDetector", "SlackDetector", "SquareOAuthDetector"),
    *("StripeDetector", "TwilioKeyDetector", "ArtifactoryDetector"),
)
_LONG_WORD = re.compile(r"[\w.-]{16,}", re.ASCII)

# `name = `, `"name": `, `["name"] = `, `name: str = `, `--name ` and `<name>`.
_NAME = re.compile(
    r"""(?<![\w-])(?=[\w-])(?:(?P<flag>--[\w-]{1,60}+)\ (?!-)"""
    r"""|(?P<name>[\w-]{1,80}+)["']?\]?(?:\ ?:\ ?str\b)?[ \t]{0,8}(?P<sign>=>|[:=](?![=:]))[ \t]{0,8})"""
    # These two only look ahead for the rest, in which there may be further names.
    r"""|<(?:\w{1,20}:)?(?P<tag>[\w-]{1,60}+)(?=(?P<after_tag>(?:\ [^<>]{0,200})?>(?:<!\[CDATA\[)?))"""
    # A variable's default: `getenv("NAME", ` and `get("NAME") or `.
    r"""|\((?=\s{0,20}["'](?P<read>[A-Z][A-Z0-9_]{1,80}+)(?P<after_read>["'](?:,\s{0,20}|\)\ or\ )))"""
    # A field of an upload, one of an HTML form, and a setting in XML.
    r"""|\ (?:name|key)="(?P<field>[\w.-]{1,60})"(?=(?P<after_field>(?:\r\n[^\r\n]{1,200}){0,3}\r\n\r\n"""
    r"""|[^<>]{0,100}?\ (?:value|content)=))"""
)
# A formatter puts a long one in brackets, on a line of its own.
_QUOTED_VALUE = re.compile(
    r"""(?:\(\s{1,40})?[bru]?(?:"{2}(?=")|'{2}(?='))?(?:"((?:[^"\\\n]|\\.){1,8192}+)"|'((?:[^'\\\n]|\\.){1,8192}+)')"""
)
# YAML's `|` and `>` put the value on the next line.
_BLOCK_VALUE = re.compile(r"[|>][+-]?[ \t]{0,8}\r?\n[ \t]{1,80}+(\S++)[ \t]*+(?![^\r\n])")
_BARE_VALUE = re.compile(r"""((?:(?i:bearer|basic|token) )?[^\s&;,"'<>]++)""")
_REST_OF_LINE = re.compile(r"([^\r\n]++)")
_UP_TO_COMMENT = re.compile(r"((?:[^\s]++| (?!#))++)")
_TEXT_OF_TAG = re.compile(r"\s*+([^<\]]++)")
_SCHEME = re.compile(r"(?i:bearer|basic|token|bot|api-?key) +(?=\S+$)")
_PASSWORD_IN_URL = re.compile(r"://(?P<user>[^/\s:@]{0,100}):(?P<password>[^/\s\"']{1,200})@")
_TOKEN_IN_URL = re.compile(r"://([\w.-]{16,200}):?@")
_LOGINS = {
    # Digits alone are a group's id, as in `docker run -u 1000:1000`.
    "curl": re.compile(r"""(?<!\S)(?:-u ?|--user[ =])["']?[\w.@+-]{1,100}+:(?!\d++\b)([^\s"']++)"""),
    # An entry of .netrc.
    "machine": re.compile(r"\blogin\s{1,20}\S{1,100}+\s{1,20}password\s{1,20}(\S++)"),
}
"""By a word that the text must hold."""
_COOKIE = re.compile(r"(?:^|; *)([^=;\s]{1,100})=\"?([^;\s\"]+)")
_VARIABLE = re.compile(
    r"""^[ \t\ufeff]*+(?:export +)?([\w.-]++)[ \t]*+=[ \t]*+"""
    r"""(?:"([^"]*+)"|'([^']*+)'|((?:\S++| (?![ #\r\n]))*+))""",
    re.MULTILINE,
)
_CONFIG_SUFFIXES = (".yaml", ".yml", ".ini", ".cfg", ".properties")
# Values in quotes are found as in any other text.
_CONFIG_LINE = re.compile(
    r"""(?m)^[ \t-]*+([\w.-]++)[ \t]*+[:=][ \t]*+([^\s"'!&*|>]\S*+)[ \t]*+(?:[#;].*)?\r?$"""
)
_HEADER_ROW = re.compile(r"""[\w" .-]{1,80}+(?:([,;\t])[\w" .-]{1,80}+)++\r?\n""")
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite", "priority")

_NO_VALUE = re.compile(
    rf"{HIDDEN}|<secret |^\W*$|^\w+://"
    r"|^(?i:true|false|none|null|string|required|optional|bearer|basic|include|omit|same-origin|redacted)$"
)
_PLACEHOLDER = re.compile(
    r"^[$%/]|[<{]|(?i:your|example|changeme|placeholder|dummy|xxxx)|\*\*\*|\.\.\.|^\+.*\+$"
    r"|^[A-Z_]+$|^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$"
)
_IDENTIFIER = re.compile(r"[A-Z][A-Z0-9]{1,15}-\d+|\S+\.[a-z][a-z0-9]{1,4}|[\d\W_TZ]+")
_JOINED_WORDS = re.compile(r"[a-z]{2,15}(?:[_-][a-z]{2,15})+")
_CODE = re.compile(r"[A-Za-z_][\w.]*(?:[(\[)].*)?")
_EXPRESSION = re.compile(r"[A-Za-z_][\w.]*+[(\[]|[a-z_]+(?:\.[A-Za-z_]+\d?)+$")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_CHANGE_OF_CLASS = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z][A-Z\d])")


@lru_cache(maxsize=4096)
def _hint_in(name: str) -> _Hint | None:
    words = _WORD_BREAK.sub("_", name[-100:]).lower().rstrip("]")
    if _PASSWORD_NAME.search(words):
        return "password"
    if _PAGING_NAME.search(words) or _LOOKUP_NAME.search(words):
        return None
    if _TOKEN_NAME.search(words):
        return "token"
    return "key" if _KEY_NAME.search(words) else None


def is_secret_name(name: str) -> bool:
    """Whether a variable or a header of this name may well hold a secret."""
    return _hint_in(name) is not None or name.lower().endswith(("_key", "-key"))


def looks_random(value: str) -> bool:
    """Whether part of it is neither words nor a number, as in `9f8e7d6c` and unlike in `report2024`."""
    for run in _RUN.findall(value):
        changes = len(_CHANGE_OF_CLASS.findall(run))
        if changes >= 3 or (changes and len(run) >= 24):
            return True
    return False


def is_placeholder(value: str) -> bool:
    return _NO_VALUE.search(value) is not None or _PLACEHOLDER.search(value) is not None


def secrets_under(name: str, value: str) -> Iterator[Sighting]:
    """In a value that parsed data holds under `name`: a JSON field, a header or a variable."""
    if _is_cookie_header(name, value):
        yield from _cookies(value)
    elif ".env" in name and is_env_file(name.rpartition("/")[2]):
        yield from _settings(value)
    elif name.lower().endswith(_CONFIG_SUFFIXES):
        for line in _CONFIG_LINE.finditer(value):
            if sighting := _named(line[1], line[2], line.start(2), "setting"):
                yield sighting
    elif sighting := _named(name, value, 0, "field"):
        yield sighting


def is_secret_number(name: str, digits: str) -> bool:
    """Most numbers under such a name are counts, as of tokens."""
    is_named = _hint_in(name) == "password" or name.lower().rpartition("_")[2] == "pin"
    return is_named and len(digits) >= 3 and digits.isdigit() and not name.lower().endswith("s")


def secrets_in(text: str) -> Iterator[Sighting]:
    """Those that show by their shape, or by a name before them, in code or any other text."""
    if len(text) >= 16 and any(cue in text for cue in _SHAPE_CUES):
        yield from _by_shape(text)
    if "://" in text:
        yield from _in_urls(text)
    if any(sign in text for sign in ("=", ":", "<", "--", "(")):
        yield from _after_names(text)
    if header := _HEADER_ROW.match(text):
        yield from _in_columns(text, header)
    yield from _in_logins(text)


def _in_logins(text: str) -> Iterator[Sighting]:
    """Passwords that show by their place after a user's name."""
    for cue, pattern in _LOGINS.items():
        if cue not in text:
            continue
        for match in pattern.finditer(text):
            if sighting := _named("password", match[1], match.start(1), "bare"):
                yield sighting


def _by_shape(text: str) -> Iterator[Sighting]:
    kinds = list(_SHAPES)
    for match in _SHAPE.finditer(text):
        if HIDDEN not in match[0]:
            yield *match.span(), Secret(match[0], kinds[(match.lastindex or 1) - 1])


def _in_urls(text: str) -> Iterator[Sighting]:
    for match in _PASSWORD_IN_URL.finditer(text):
        password = unescaped(match["password"]).text
        if not _NO_VALUE.search(password):
            is_sample = password.lower() in (match["user"].lower(), "password", "passwd", "secret")
            is_plain = len(password) >= SHORTEST and not (is_sample or is_placeholder(password))
            yield *match.span("password"), Secret(password, "a password", is_plain)
    for match in _TOKEN_IN_URL.finditer(text):
        if looks_random(match[1]) and not is_placeholder(match[1]):
            yield *match.span(1), Secret(match[1], "an access token")


def secrets_by_library(text: str) -> Iterator[Sighting]:
    """The keys whose shapes detect-secrets knows. That is slow to load, so a commit does without it."""
    for word in _LONG_WORD.finditer(text):
        value = word[0].rstrip(".")
        # Tried only at the start of a word, no pattern takes more than linear time.
        if HIDDEN not in value and any(pattern.match(value) for pattern in _library_patterns()):
            yield word.start(), word.start() + len(value), Secret(value, "an API key")


@cache
def _library_patterns() -> list[re.Pattern[str]]:
    """Only the patterns are taken. The detectors themselves can send a key to its service to try it."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: list[Any] = list(get_mapping_from_secret_type_to_class().values())
    chosen = [detector for detector in detectors if detector.__name__ in _LIBRARY_DETECTORS]
    return [pattern for detector in chosen for pattern in detector.denylist]


def declared_names(behaviour: Mapping[str, Any]) -> Iterator[str]:
    """The variables of the user's from which a server's entry takes its secrets."""
    for _, name in _declarations(behaviour):
        yield name
        yield name.upper().replace("-", "_")


def server_secrets(behaviour: Mapping[str, Any], *, every_value: bool = False) -> Iterator[Secret]:
    """What a server's entry holds although it declares it secret, or else all its variables and headers."""
    for values, name in _declarations(behaviour, every_value):
        value = values.get(name) if isinstance(values, dict) else None
        if isinstance(value, str) and value.strip():
            yield Secret(without_scheme(value), name=name)


def _declarations(behaviour: Mapping[str, Any], every_value: bool = False) -> Iterator[tuple[Any, str]]:
    """Each name that is declared secret, after the table in which it would have its value."""
    properties = behaviour.get("properties")
    if not isinstance(properties, dict):
        return
    for table, listing in (("env_vars", "secret_env_var_keys"), ("headers", "secret_header_keys")):
        names = properties.get(table if every_value else listing)
        if not isinstance(names, list | dict):
            continue
        for name in names:
            if isinstance(name, str):
                yield properties.get(table), name


def secrets_in_variable(name: str, value: str, *, is_declared: bool = False) -> Iterator[Secret]:
    """Of an address or a JSON document, only parts are secret: a tool needs the rest to work at all."""
    is_named = is_declared or is_secret_name(name)
    if "://" in value:
        yield from _in_path_of_url(value)
    elif value.startswith("{") and value.rstrip().endswith("}"):
        return
    elif len(value) >= SHORTEST and (is_named or (len(value) >= 16 and looks_random(value))):
        yield Secret(value, name=name)


def _in_path_of_url(url: str) -> list[Secret]:
    if url.count("/") <= 2:
        return []
    path = url.split("/", 3)[-1]
    return [Secret(word) for word in _LONG_WORD.findall(path) if looks_random(word)]


def is_env_file(file_name: str) -> bool:
    is_sample = file_name.endswith((".example", ".sample", ".template", ".dist"))
    return (file_name.startswith((".env.", ".envrc")) or file_name.endswith(".env")) and not is_sample


def variables_in(env_file: str) -> Iterator[tuple[str, str]]:
    return ((match[1], match[match.lastindex or 1]) for match in _VARIABLE.finditer(env_file))


def _settings(env_file: str) -> Iterator[Sighting]:
    for match in _VARIABLE.finditer(env_file):
        start, end = match.span(match.lastindex or 1)
        for secret in secrets_in_variable(match[1], env_file[start:end]):
            if not is_placeholder(secret.value):
                position = env_file.index(secret.value, start)
                yield position, position + len(secret.value), secret


def without_scheme(value: str) -> str:
    """The token alone of a `Bearer TOKEN`."""
    scheme = _SCHEME.match(value)
    return value[scheme.end() :] if scheme else value


_Form = Literal["field", "setting", "quoted", "bare"]
"""A field is parsed, a setting is a line as in .env or part of a URL, and the others may be code or prose."""


def _named(name: str, text: str, start: int, form: _Form) -> Sighting | None:
    """`text` is the whole value, and starts at `start`."""
    hint = _hint_in(name)
    if hint is None:
        return None
    if hint == "token" and name.lower().endswith("key") and _JOINED_WORDS.fullmatch(text):
        return None  # Such as `monthly_revenue` under `metric_key`.
    text = text.rstrip()
    written = without_scheme(text.lstrip())
    value = written if form == "field" else unescaped(written).text
    if _NO_VALUE.search(value) or not _is_likely(hint, value, form):
        return None
    end = start + len(text)
    return end - len(written), end, Secret(value, is_plain=_is_plain(name, hint, value, form), name=name)


def _is_likely(hint: _Hint, value: str, form: _Form) -> bool:
    """Whether it is to be kept out of a snapshot."""
    if form == "bare" and _reads_as_code_or_prose(value):
        return False
    if hint == "password":
        return True
    if re.search(r"\s", value) or len(value) < 4:
        return False
    if hint == "key":
        return looks_random(value) and not _IDENTIFIER.fullmatch(value)
    return looks_random(value) or value.isdigit() or not (is_word(value) or _IDENTIFIER.fullmatch(value))


def _reads_as_code_or_prose(value: str) -> bool:
    return bool(is_word(value) or _CODE.fullmatch(value)) and not _has_digit(value)


def is_word(value: str) -> bool:
    return value.isalpha() and len(value) < 16


def _has_digit(value: str) -> bool:
    return re.search(r"\d", value) is not None


def _is_plain(name: str, hint: _Hint, value: str, form: _Form) -> bool:
    """Whether a likely secret is sure enough to be reported."""
    if hint == "key" or len(value) < SHORTEST or is_placeholder(value):
        return False
    if form in ("bare", "setting") and _EXPRESSION.match(value):
        return False
    if form == "bare":
        return _is_long_and_random(value)
    if " " in value:
        return form != "quoted" and _has_digit(value) and len(value.split()) <= 4
    return _is_plain_word(name, hint, value, is_data=form != "quoted")


def _is_plain_word(name: str, hint: _Hint, value: str, *, is_data: bool) -> bool:
    if is_data and (hint == "password" or name.isupper()):
        return True
    if hint == "password" or name.lower().endswith("token"):
        return _has_digit(value) and len(value) > SHORTEST
    return _is_long_and_random(value)


def _is_long_and_random(value: str) -> bool:
    return len(value) >= 12 and looks_random(value)


def _after_names(text: str) -> Iterator[Sighting]:
    searched_to = 0
    for match in _NAME.finditer(text):
        name = match["name"] or match["flag"] or match["tag"] or match["field"] or match["read"]
        if match.end() < searched_to or _hint_in(name) is None:
            continue
        found, form = _value_after(text, match)
        if found is None:
            continue
        start, end = found.span(found.lastindex or 1)
        value = text[start:end]
        searched_to = found.end()
        if _is_cookie_header(name, value):
            yield from _cookies(value, start)
        elif sighting := _named(name, value, start, form):
            yield sighting
        elif form == "quoted":
            searched_to = match.end()  # A URL under such a name may have a secret of its own.


def _value_after(text: str, name: re.Match[str]) -> tuple[re.Match[str] | None, _Form]:
    position = max(name.end(), name.end("after_tag"), name.end("after_field"), name.end("after_read"))
    if not name["tag"] and (quoted := _QUOTED_VALUE.match(text, position)):
        return quoted, "quoted"
    if name["read"]:
        return None, "quoted"
    if name["tag"]:
        value = _TEXT_OF_TAG.match(text, position)
        # In a usage line, `<token>` is followed by no closing tag.
        is_closed = value and text.startswith(("</", "]]>"), value.end())
        return value if is_closed else None, "setting"
    if name["field"]:
        return _REST_OF_LINE.match(text, position), "setting"
    return _unquoted_value(text, name, position)


def _unquoted_value(text: str, name: re.Match[str], position: int) -> tuple[re.Match[str] | None, _Form]:
    """After `NAME=`, `name: ` or `--name `. What stands before the name tells a setting from code."""
    if name["sign"] == ":" and (block := _BLOCK_VALUE.match(text, position)):
        return block, "bare"
    before = text[max(0, name.start() - 7) : name.start()]
    starts_line = not before or before.endswith(("\n", "export "))
    is_tight = name[0] == f"{name['name']}="
    if starts_line and is_tight and name["name"].isupper():
        return _UP_TO_COMMENT.match(text, position), "setting"
    if (name["name"] or "").lower().endswith("cookie") and name["sign"] == ":":
        return _REST_OF_LINE.match(text, position), "bare"
    is_setting = is_tight and (starts_line or before.endswith(("?", "&", ";", "#")) or name[0][0] == "-")
    return _BARE_VALUE.match(text, position), "setting" if is_setting else "bare"


def _in_columns(table: str, header: re.Match[str]) -> Iterator[Sighting]:
    """In CSV, a cell goes by the name of its column."""
    names = [name.strip('" \r\n') for name in header[0].split(header[1])]
    if not any(map(_hint_in, names)):
        return
    for column, start, value in _cells(table, header.end(), separator=header[1]):
        if column < len(names) and (sighting := _named(names[column], value, start, "field")):
            yield sighting


def _cells(table: str, position: int, separator: str) -> Iterator[tuple[int, int, str]]:
    """The column, offset and text of each cell from `position` on."""
    pattern = re.compile(rf'(?:"((?:[^"]++|"")*+)"|([^{separator}\r\n]*+))({separator}?)')
    column = 0
    while position < len(table) and (cell := pattern.match(table, position)):
        group = 2 if cell[1] is None else 1
        yield column, cell.start(group), cell[group]
        if cell[3]:
            column += 1
            position = cell.end()
        else:
            column = 0
            position = table.find("\n", cell.end()) + 1 or len(table)


def _is_cookie_header(name: str, value: str) -> bool:
    return name.lower() in ("cookie", "set-cookie") and "=" in value


def _cookies(header: str, start: int = 0) -> Iterator[Sighting]:
    for match in _COOKIE.finditer(header):
        name = match[1]
        value = unescaped(match[2]).text
        if name.lower() not in _COOKIE_ATTRIBUTES and len(value) >= SHORTEST and not _NO_VALUE.search(value):
            is_plain = looks_random(value) and not is_placeholder(value)
            yield start + match.start(2), start + match.end(2), Secret(value, "a cookie", is_plain, name)
