"""How much harm a thing could do if it meant to. That says nothing of whether it does."""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Literal, Protocol

from kilnfmt.languages.library import DYNAMIC_CODE, NETWORK, PROCESS
from kilnfmt.review import facts
from kilnfmt.review.facts import COMPUTED, EVERY_VARIABLE

Risk = Literal["high", "medium", "low"]

# Beside its kinds of capability, these few marks pass from an artifact to its callers. The last three
# catch a leak that is split between tools, though not which value takes which way.
_GRAVE, _HANDS_ON, _HOLDS, _RELAYS = "grave flow", "hands on a secret", "holds a secret", "relays a reply"
MARKS = (_GRAVE, _HANDS_ON, _HOLDS, _RELAYS)


class Marked(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def detail(self) -> str: ...
    @property
    def words(self) -> str: ...
    @property
    def flow(self) -> facts.Flow | None: ...


def mark_of(use: Marked) -> str | None:
    """Its kind if it is a capability, and for a fact what that adds to the risk, if anything."""
    if use.kind not in facts.FACTS:
        return use.kind
    if flow := use.flow:
        if flow.is_grave:
            return _GRAVE
        if flow.sink == facts.TOOL and flow.is_private:
            return _HANDS_ON
        return _RELAYS if flow.origin == facts.REPLY and flow.sink != facts.PACKAGE else None
    if use.kind == facts.PATH and use.words == "reads" and use.detail != facts.COMPUTED:
        return _HOLDS if is_private_file(use.detail) else None
    return _HOLDS if use.kind == facts.VARIABLE and use.detail == facts.EVERY_VARIABLE else None


def risk_by(marks: Collection[str]) -> Risk:
    can_leak = NETWORK in marks and (_HANDS_ON in marks or (_HOLDS in marks and _RELAYS in marks))
    if can_leak or any(mark in marks for mark in (DYNAMIC_CODE, PROCESS, _GRAVE)):
        return "high"
    return "medium" if any(mark not in MARKS for mark in marks) else "low"


def risk_of(uses: Iterable[Marked]) -> Risk:
    return risk_by(set(filter(None, map(mark_of, uses))))


# Each row: the variables that hold a service's credential | that service's domains.
_CREDENTIALS = r"""
    AWS_(SECRET_ACCESS_KEY|ACCESS_KEY_ID|SESSION_TOKEN|BEARER_TOKEN\w*|SECRET\w*)
        | amazonaws.com aws.amazon.com api.aws
    (GITHUB|GH)_\w*(TOKEN|PAT|SECRET|KEY)
        | github.com githubusercontent.com githubcopilot.com github.ai inference.ai.azure.com
    GITLAB_\w*TOKEN|CI_JOB_TOKEN | gitlab.com
    OPENAI_\w*KEY | openai.com openai.azure.com
    ANTHROPIC_\w*(KEY|TOKEN)|CLAUDE_\w*(KEY|TOKEN) | anthropic.com
    (GOOGLE|GEMINI|GCP)_\w*(KEY|TOKEN|SECRET|CREDENTIALS) | googleapis.com google.com
    AZURE_\w*(KEY|SECRET|STRING)
        | azure.com azure.net windows.net microsoft.com microsoftonline.com microsofttranslator.com
    OPENROUTER_\w*KEY | openrouter.ai
    GROQ_\w*KEY | groq.com
    MISTRAL_\w*KEY | mistral.ai
    (CO|COHERE)_API_KEY | cohere.com cohere.ai
    TOGETHER\w*_KEY | together.xyz together.ai
    FIREWORKS_\w*KEY | fireworks.ai
    DEEPSEEK_\w*KEY | deepseek.com
    XAI_\w*KEY | x.ai
    REPLICATE_\w*TOKEN | replicate.com
    (HF|HUGGING_?FACE\w*)_(TOKEN|API_KEY) | huggingface.co hf.co huggingface.cloud
    WANDB_\w*KEY | wandb.ai
    SLACK_\w*(TOKEN|SECRET) | slack.com
    DISCORD_\w*TOKEN | discord.com discordapp.com
    TELEGRAM_\w*TOKEN | telegram.org
    STRIPE_\w*(KEY|SECRET) | stripe.com
    TWILIO_\w*(TOKEN|SECRET) | twilio.com
    SENDGRID_\w*KEY | sendgrid.com
    NOTION_\w*(KEY|TOKEN) | notion.com notion.so
    NPM_\w*TOKEN|NODE_AUTH_TOKEN | npmjs.org npmjs.com
    PYPI_\w*TOKEN|TWINE_PASSWORD | pypi.org
    DOCKER\w*_(TOKEN|PASSWORD) | docker.com docker.io
    (CLOUDFLARE|CF)_API_(KEY|TOKEN) | cloudflare.com
    HEROKU_\w*KEY | heroku.com
    VERCEL_\w*TOKEN | vercel.com
    DIGITALOCEAN_\w*TOKEN | digitalocean.com
    DATABASE_URL|VAULT_TOKEN|SSH_\w*KEY|KUBECONFIG |
"""

_PRIVATE_FILE = re.compile(
    r"(?:^|[/\\])\.[\w-]|^~|^(?:/+|(?:\.\./)+)(?:etc|proc|root|home|Users|run|var/run)\b|^[a-z]:[/\\]Users"
    r"|^\$(?:(?:LOCAL)?APPDATA|XDG_CONFIG|KUBECONFIG)|\bid_(?:rsa|dsa|ecdsa|ed25519)|\.(?:pem|key|p12|pfx|env|kdbx)$"
    rf"|credential|secret|passw|private|token(?!iz)|cookies|keychain|wallet|service.?account|^<?{COMPUTED}\b",
    re.I,
)
_FOR_GOOGLE = re.compile(r"(?:token|credentials?|secrets?|account)[\w-]*\.json$|^\$\w+$", re.I)


def _rows(table: str) -> list[list[str]]:
    """A line that is indented further continues its row."""
    lines = re.split(r"\n {4}(?! )", table)[1:]
    return [[cell.strip() for cell in re.split(r"(?<=\s)\|(?=\s|$)", line)] for line in lines]


@cache
def _credentials() -> list[tuple[re.Pattern[str], list[str]]]:
    return [(re.compile(names), domains.split()) for names, domains in _rows(_CREDENTIALS)]


def is_private_variable(name: str, host: str | None) -> bool:
    """Whether it is more than `host` should get. None is a host that the user's own settings name."""
    if name in (EVERY_VARIABLE, COMPUTED):
        return True
    for names, domains in _credentials() if host else ():
        if names.fullmatch(name):
            return "\\" in (host or "") or not any(f".{host}".endswith(f".{domain}") for domain in domains)
    return False


def is_private_file(path: str, host: str = "") -> bool:
    """Google's packages are signed in with a file, which is no secret from Google."""
    if f".{host}".endswith(".googleapis.com") and _FOR_GOOGLE.search(path):
        return False
    return bool(_PRIVATE_FILE.search(posixpath.normpath(path)))
