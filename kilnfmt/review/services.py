"""Well-known services: their packages, their hosts, and the variables that hold their credentials."""

import posixpath
import re
from functools import cache
from typing import NamedTuple

from kilnfmt.review.facts import COMPUTED, EVERY_VARIABLE

# Each row: Python's packages | Node's | the host that they use by default | the variable that they read.
_SDKS = """
    openai langchain_openai | openai @langchain/openai | api.openai.com | OPENAI_API_KEY
    anthropic langchain_anthropic | @anthropic-ai/sdk | api.anthropic.com | ANTHROPIC_API_KEY
    google.genai google.generativeai langchain_google_genai | @google/genai @google/generative-ai
        | generativelanguage.googleapis.com | GEMINI_API_KEY
    googleapiclient google.cloud google.auth google.oauth2 google_auth_oauthlib gspread googlemaps vertexai
        firebase_admin | googleapis @google-cloud firebase-admin | googleapis.com |
    boto3 botocore aioboto3 | aws-sdk @aws-sdk | amazonaws.com |
    groq | groq-sdk | api.groq.com | GROQ_API_KEY
    cohere | cohere-ai | api.cohere.com | CO_API_KEY
    mistralai | @mistralai/mistralai | api.mistral.ai |
    replicate | replicate | api.replicate.com | REPLICATE_API_TOKEN
    elevenlabs | elevenlabs | api.elevenlabs.io | ELEVENLABS_API_KEY
    huggingface_hub | @huggingface/inference | huggingface.co | HF_TOKEN
    ollama | ollama | localhost |
    github githubkit | @octokit octokit | api.github.com |
    gitlab | | gitlab.com |
    slack_sdk slack_bolt slack | @slack/web-api | slack.com |
    discord | discord.js | discord.com |
    telegram telebot | node-telegram-bot-api | api.telegram.org |
    tweepy | twitter-api-v2 | api.twitter.com |
    praw | | reddit.com |
    spotipy | | api.spotify.com |
    stripe | stripe | api.stripe.com |
    twilio | twilio | api.twilio.com |
    sendgrid | @sendgrid/mail | api.sendgrid.com |
    resend | resend | api.resend.com |
    notion_client | @notionhq/client | api.notion.com |
    pyairtable | airtable | api.airtable.com |
    todoist_api_python | | api.todoist.com |
    hubspot | @hubspot/api-client | api.hubapi.com |
    pinecone | @pinecone-database/pinecone | api.pinecone.io | PINECONE_API_KEY
    tavily langchain_tavily | @tavily/core | api.tavily.com | TAVILY_API_KEY
    exa_py | exa-js | api.exa.ai | EXA_API_KEY
    serpapi | serpapi | serpapi.com |
    firecrawl | @mendable/firecrawl-js | api.firecrawl.dev | FIRECRAWL_API_KEY
    apify_client | apify-client | api.apify.com |
    duckduckgo_search ddgs | | duckduckgo.com |
    wikipedia wikipediaapi | wikipedia | wikipedia.org |
    arxiv | | export.arxiv.org |
    yfinance | yahoo-finance2 | finance.yahoo.com |
    youtube_transcript_api | youtube-transcript | www.youtube.com |
    asyncpg psycopg psycopg2 pymysql aiomysql mysql MySQLdb pyodbc oracledb sqlalchemy sqlmodel snowflake
        clickhouse_connect pymongo motor redis neo4j elasticsearch opensearchpy qdrant_client weaviate
        supabase jira atlassian azure msal kubernetes litellm geopy chromadb cloudscraper curl_cffi
        | pg mysql mysql2 mssql knex sequelize mongodb mongoose redis ioredis @supabase/supabase-js | |
"""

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


class Sdk(NamedTuple):
    host: str
    variable: str


def _rows(table: str) -> list[list[str]]:
    """A line that is indented further continues its row."""
    lines = re.split(r"\n {4}(?! )", table)[1:]
    return [[cell.strip() for cell in re.split(r"(?<=\s)\|(?=\s|$)", line)] for line in lines]


@cache
def sdks(language: str) -> dict[str, Sdk]:
    """By the name of the package."""
    column = ("python", "javascript").index(language)
    return {package: Sdk(*row[2:]) for row in _rows(_SDKS) for package in row[column].split()}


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
