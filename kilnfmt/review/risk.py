"""How much harm a thing could do if it meant to. That says nothing of whether it does.

The risk follows from a few factors, which pass from an artifact to its callers: its kinds of capability, and
what its facts show. The end of the file says which variables and files count as private.
"""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Literal, Protocol

from kilnfmt.languages.library import DYNAMIC_CODE, NETWORK, PROCESS, regex_for
from kilnfmt.review import facts
from kilnfmt.review.facts import COMPUTED, EVERY_VARIABLE

Risk = Literal["high", "medium", "low"]

_HARM = "harm"
# These catch a leak that is split between tools, though not which value takes which way.
_HANDS_ON_SECRET = "hands on a secret"
_HOLDS_SECRET = "holds a secret"
_RELAYS_REPLY = "relays a reply"
FACT_FACTORS = (_HARM, _HANDS_ON_SECRET, _HOLDS_SECRET, _RELAYS_REPLY)
"""The risk factors that are no kind of capability."""
DEAD_PREFIX = "dead "
"""Before a factor that only dead code has. It is still a gain, and is one again when the code comes alive."""


class AnyUse(Protocol):
    """A `CodeUse`, a `MetadataUse` or a `Capability`."""

    @property
    def kind(self) -> str: ...
    @property
    def detail(self) -> str: ...
    @property
    def words(self) -> str: ...
    @property
    def flow(self) -> facts.Flow | None: ...
    @property
    def unreached(self) -> str: ...


def risk_factor_of(use: AnyUse) -> str | None:
    """Its kind if it is a capability, and for a fact what that adds to the risk, if anything."""
    factor = _factor_of_fact(use) if use.kind in facts.FACTS else use.kind
    return DEAD_PREFIX + factor if factor and use.unreached == facts.DEAD else factor


def _factor_of_fact(use: AnyUse) -> str | None:
    if use.flow:
        return _factor_of_flow(use.flow)
    if use.kind == facts.EXPOSED or harmed_file(use):
        return _HARM
    return _HOLDS_SECRET if _reads_secret(use) else None


def _factor_of_flow(flow: facts.Flow) -> str | None:
    if flow.is_grave:
        return _HARM
    if flow.sink == facts.TOOL and flow.is_private:
        return _HANDS_ON_SECRET
    if flow.origin == facts.REPLY and flow.sink != facts.PACKAGE:
        return _RELAYS_REPLY
    return None


def _reads_secret(fact: AnyUse) -> bool:
    if fact.kind == facts.PATH:
        return fact.words == "reads" and fact.detail != COMPUTED and is_private_file(fact.detail)
    return fact.kind == facts.VARIABLE and fact.detail == EVERY_VARIABLE


def risk_factors_of(uses: Iterable[AnyUse]) -> set[str]:
    return {factor for factor in map(risk_factor_of, uses) if factor}


def risk_from_factors(factors: Collection[str]) -> Risk:
    passes_secret_on = _HANDS_ON_SECRET in factors or (_HOLDS_SECRET in factors and _RELAYS_REPLY in factors)
    if passes_secret_on and NETWORK in factors:
        return "high"
    if any(factor in factors for factor in (DYNAMIC_CODE, PROCESS, _HARM)):
        return "high"
    kinds = [factor for factor in factors if factor not in FACT_FACTORS]
    return "low" if all(kind.startswith(DEAD_PREFIX) for kind in kinds) else "medium"


def risk_of(uses: Iterable[AnyUse]) -> Risk:
    return risk_from_factors(risk_factors_of(uses))


# The variables that hold a service's credential, as patterns, and the domains of that service.
_CREDENTIALS = {
    "AWS_{SECRET_ACCESS_KEY,ACCESS_KEY_ID,SESSION_TOKEN,BEARER_TOKEN*,SECRET*}": (
        "amazonaws.com aws.amazon.com api.aws"
    ),
    "{GITHUB,GH}_*{TOKEN,PAT,SECRET,KEY}": (
        "github.com githubusercontent.com githubcopilot.com github.ai inference.ai.azure.com"
    ),
    "GITLAB_*TOKEN CI_JOB_TOKEN": "gitlab.com",
    "OPENAI_*KEY": "openai.com openai.azure.com",
    "ANTHROPIC_*{KEY,TOKEN} CLAUDE_*{KEY,TOKEN}": "anthropic.com",
    "{GOOGLE,GEMINI,GCP}_*{KEY,TOKEN,SECRET,CREDENTIALS}": "googleapis.com google.com",
    "AZURE_*{KEY,SECRET,STRING}": (
        "azure.com azure.net windows.net microsoft.com microsoftonline.com microsofttranslator.com"
    ),
    "OPENROUTER_*KEY": "openrouter.ai",
    "GROQ_*KEY": "groq.com",
    "MISTRAL_*KEY": "mistral.ai",
    "{CO,COHERE}_API_KEY": "cohere.com cohere.ai",
    "TOGETHER*_KEY": "together.xyz together.ai",
    "FIREWORKS_*KEY": "fireworks.ai",
    "DEEPSEEK_*KEY": "deepseek.com",
    "XAI_*KEY": "x.ai",
    "REPLICATE_*TOKEN": "replicate.com",
    "{HF,HUGGING{,_}FACE*}_{TOKEN,API_KEY}": "huggingface.co hf.co huggingface.cloud",
    "WANDB_*KEY": "wandb.ai",
    "SLACK_*{TOKEN,SECRET}": "slack.com",
    "DISCORD_*TOKEN": "discord.com discordapp.com",
    "TELEGRAM_*TOKEN": "telegram.org",
    "STRIPE_*{KEY,SECRET}": "stripe.com",
    "TWILIO_*{TOKEN,SECRET}": "twilio.com",
    "SENDGRID_*KEY": "sendgrid.com",
    "NOTION_*{KEY,TOKEN}": "notion.com notion.so",
    "NPM_*TOKEN NODE_AUTH_TOKEN": "npmjs.org npmjs.com",
    "PYPI_*TOKEN TWINE_PASSWORD": "pypi.org",
    "DOCKER*_{TOKEN,PASSWORD}": "docker.com docker.io",
    "{CLOUDFLARE,CF}_API_{KEY,TOKEN}": "cloudflare.com",
    "HEROKU_*KEY": "heroku.com",
    "VERCEL_*TOKEN": "vercel.com",
    "DIGITALOCEAN_*TOKEN": "digitalocean.com",
    "DATABASE_URL VAULT_TOKEN SSH_*KEY KUBECONFIG": "",
}

_PRIVATE_PATHS = (
    r"(?:^|[/\\])\.[\w-]",  # Hidden.
    r"^~|^(?:/+|(?:\.\./)+)(?:etc|proc|root|home|Users|run|var/run)\b|^[a-z]:[/\\]Users",
    r"^\$(?:(?:LOCAL)?APPDATA|XDG_CONFIG|KUBECONFIG)",
    r"\bid_(?:rsa|dsa|ecdsa|ed25519)|\.(?:pem|key|p12|pfx|env|kdbx)$",
    r"credential|secret|passw|private|token(?!iz)|cookies|keychain|wallet|service.?account",
    rf"^<?{COMPUTED}\b",  # It could be any of those.
)
_PRIVATE_FILE = re.compile("|".join(_PRIVATE_PATHS), re.I)
# Narrower than private: whoever reads one of these can sign in as the user.
_KEY_FILE = re.compile(
    r"(?:^|/)\.(?:ssh|aws|gnupg|kube|docker|azure|config/(?:gh|gcloud))/|^~/\.\w+/settings\.yaml$"
    r"|(?:^|/)[._](?:netrc|npmrc|pypirc|pgpass|git-credentials)$|\.env(?:\.(?!example|sample)\w+)?$"
    r"|\bid_(?:rsa|dsa|ecdsa|ed25519)|\.(?:pem|key|p12|pfx|kdbx)$|/etc/shadow|/proc/.*environ|/run/secrets/"
    r"|(?:credential|secret|passw|private.?key|token(?!iz|s)|service.?account)[^/]*$",
    re.I,
)
_PUBLIC_FILE = re.compile(r"\.pub$|public[^/]*$|known_hosts$|/etc/passwd$", re.I)
# What a shell, an editor, an agent, git, Python or the system runs by itself.
_STARTUP_FILE = re.compile(
    r"(?:^|/)(?:\.(?:(?:ba|z|k|t?c)sh|vim|env|xinit)rc|\.(?:bash_|z|x)?(?:profile|login|logout)|\.zshenv"
    r"|config\.fish|\w*[._]?\w*profile\.ps1|(?:site|user)customize\.py|\.?mcp\.json|\.gitconfig)$"
    r"|site-packages/|\.git/(?:hooks|config)|\.vscode/|\.claude/settings|\.github/workflows|\.husky/"
    r"|/(?:autostart|systemd|Launch(?:Agents|Daemons)|Programs/Startup|spool/cron)\b|^/etc/cron",
    re.I,
)
_OWNERS_PATH = re.compile(r"^(?:~\w*|/root|(?:\w:)?/(?:home|Users)/[^/]+)/\.(?!cache|local/s)|^/(?:etc|usr)/")
_FOR_GOOGLE = re.compile(r"(?:token|credentials?|secrets?|account)[\w-]*\.json$|^\$\w+$", re.I)


@cache
def _credentials() -> list[tuple[re.Pattern[str], list[str]]]:
    return [(re.compile(regex_for(names)), domains.split()) for names, domains in _CREDENTIALS.items()]


def is_private_variable(name: str, host: str | None) -> bool:
    """Whether it is more than `host` should get. None is a host that the user's own settings name."""
    if name in (EVERY_VARIABLE, COMPUTED):
        return True
    if not host:
        return False
    for names, domains in _credentials():
        if names.fullmatch(name):
            # Parsers disagree on where a backslash ends the host.
            return "\\" in host or not any(f".{host}".endswith(f".{domain}") for domain in domains)
    return False


@cache
def is_credential(variable: str) -> bool:
    return any(names.fullmatch(variable) for names, _ in _credentials())


def is_named_like_a_key(variable: str) -> bool:
    return bool(re.search(r"(?:KEY|TOKEN|SECRET|PASS(?:WORD)?)(?:_[A-Z0-9]+)?$", variable))


def is_key_file(path: str) -> bool:
    path = _plain(path)
    return bool(_KEY_FILE.search(path)) and not _PUBLIC_FILE.search(path)


def harmed_file(use: AnyUse) -> str | None:
    """What sort of file it changes, in words, if that can do harm."""
    if use.kind != facts.PATH or use.words not in ("writes", "deletes", "uses"):
        return None
    path = _plain(use.detail)
    if _STARTUP_FILE.search(path):
        return "start-up file"
    return "private path" if _KEY_FILE.search(path) or _OWNERS_PATH.search(path) else None


def _plain(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def is_private_file(path: str, host: str = "") -> bool:
    """Google's packages are signed in with a file, which is no secret from Google."""
    if f".{host}".endswith(".googleapis.com") and _FOR_GOOGLE.search(path):
        return False
    return bool(_PRIVATE_FILE.search(posixpath.normpath(path)))
