"""The packages by which code uses well-known services and databases. All of them use the network."""

from functools import cache
from typing import NamedTuple

from kilnfmt.languages.library import expand

_LANGCHAIN = "langchain_community.{tools,utilities,retrievers,document_loaders}."


class Sdk(NamedTuple):
    host: str = ""
    """The one that it uses by default."""
    python: str = ""
    node: str = ""
    variable: str = ""
    """The one from which it reads its key, if it is given none."""


SDKS = (
    Sdk(
        "api.openai.com",
        python="openai langchain_openai",
        node="openai @langchain/openai",
        variable="OPENAI_API_KEY",
    ),
    Sdk(
        "api.anthropic.com",
        python="anthropic langchain_anthropic",
        node="@anthropic-ai/sdk",
        variable="ANTHROPIC_API_KEY",
    ),
    Sdk(
        "generativelanguage.googleapis.com",
        python="google.genai google.generativeai langchain_google_genai",
        node="@google/genai @google/generative-ai",
        variable="GEMINI_API_KEY",
    ),
    Sdk(
        "googleapis.com",
        python="googleapiclient google.cloud google.auth google.oauth2 google_auth_oauthlib gspread"
        " googlemaps vertexai firebase_admin google.api_core langchain_google_vertexai",
        node="googleapis @google-cloud firebase-admin",
    ),
    Sdk("amazonaws.com", python="boto3 botocore aioboto3 langchain_aws", node="aws-sdk @aws-sdk"),
    Sdk("api.groq.com", python="groq langchain_groq", node="groq-sdk", variable="GROQ_API_KEY"),
    Sdk("api.cohere.com", python="cohere", node="cohere-ai", variable="CO_API_KEY"),
    Sdk("api.mistral.ai", python="mistralai", node="@mistralai/mistralai"),
    Sdk("api.replicate.com", python="replicate", node="replicate", variable="REPLICATE_API_TOKEN"),
    Sdk("api.elevenlabs.io", python="elevenlabs", node="elevenlabs", variable="ELEVENLABS_API_KEY"),
    Sdk("huggingface.co", python="huggingface_hub", node="@huggingface/inference", variable="HF_TOKEN"),
    Sdk("localhost", python="ollama langchain_ollama", node="ollama"),
    Sdk("api.github.com", python="github githubkit", node="@octokit octokit"),
    Sdk("gitlab.com", python="gitlab"),
    Sdk("slack.com", python="slack_sdk slack_bolt slack", node="@slack/web-api"),
    Sdk("discord.com", python="discord", node="discord.js"),
    Sdk("api.telegram.org", python="telegram telebot", node="node-telegram-bot-api"),
    Sdk("api.twitter.com", python="tweepy", node="twitter-api-v2"),
    Sdk("x.com", python="twikit"),
    Sdk("instagram.com", python="instagrapi"),
    Sdk("reddit.com", python="praw asyncpraw"),
    Sdk("pagerduty.com", python="pagerduty"),
    Sdk("ncbi.nlm.nih.gov", python="Bio.Entrez"),
    Sdk("api.spotify.com", python="spotipy"),
    Sdk("api.stripe.com", python="stripe", node="stripe"),
    Sdk("api.twilio.com", python="twilio", node="twilio"),
    Sdk("api.sendgrid.com", python="sendgrid", node="@sendgrid/mail"),
    Sdk("api.resend.com", python="resend", node="resend"),
    Sdk("api.notion.com", python="notion_client", node="@notionhq/client"),
    Sdk("api.airtable.com", python="pyairtable", node="airtable"),
    Sdk("api.todoist.com", python="todoist_api_python"),
    Sdk("api.hubapi.com", python="hubspot", node="@hubspot/api-client"),
    Sdk(
        "api.pinecone.io", python="pinecone", node="@pinecone-database/pinecone", variable="PINECONE_API_KEY"
    ),
    Sdk("api.tavily.com", python="tavily langchain_tavily", node="@tavily/core", variable="TAVILY_API_KEY"),
    Sdk("api.exa.ai", python="exa_py", node="exa-js", variable="EXA_API_KEY"),
    Sdk("serpapi.com", python="serpapi", node="serpapi"),
    Sdk("api.firecrawl.dev", python="firecrawl", node="@mendable/firecrawl-js", variable="FIRECRAWL_API_KEY"),
    Sdk("api.apify.com", python="apify_client", node="apify-client"),
    Sdk("duckduckgo.com", python="duckduckgo_search ddgs"),
    Sdk("wikipedia.org", python="wikipedia wikipediaapi", node="wikipedia"),
    Sdk("export.arxiv.org", python="arxiv"),
    Sdk("finance.yahoo.com", python="yfinance", node="yahoo-finance2"),
    Sdk("www.youtube.com", python="youtube_transcript_api", node="youtube-transcript"),
    Sdk("bsky.social", python="atproto"),
    Sdk("telegram.org", python="telethon"),
    Sdk("api.finnhub.io", python="finnhub"),
    Sdk("api.stlouisfed.org", python="fredapi"),
    Sdk("api.coingecko.com", python="pycoingecko"),
    Sdk("data.nasdaq.com", python="nasdaqdatalink"),
    Sdk("newsapi.org", python="newsapi"),
    Sdk("kagi.com", python="kagiapi"),
    Sdk("scholar.google.com", python="scholarly"),
    Sdk("statsapi.mlb.com", python="mlbstatsapi statsapi"),
    Sdk("garmin.com", python="garminconnect"),
    # LangChain's wrappers.
    Sdk("api.tavily.com", _LANGCHAIN + "{TavilySearchResults,tavily_search}", variable="TAVILY_API_KEY"),
    Sdk("duckduckgo.com", _LANGCHAIN + "{DuckDuckGoSearch{Run,Results,APIWrapper},ddg_search}"),
    Sdk("wikipedia.org", _LANGCHAIN + "{Wikipedia{QueryRun,APIWrapper,Loader,Retriever},wikipedia}"),
    Sdk("export.arxiv.org", _LANGCHAIN + "{Arxiv{QueryRun,APIWrapper,Loader,Retriever},arxiv}"),
    Sdk("google.serper.dev", _LANGCHAIN + "GoogleSerperAPIWrapper", variable="SERPER_API_KEY"),
    Sdk("serpapi.com", _LANGCHAIN + "SerpAPIWrapper", variable="SERPAPI_API_KEY"),
    # These are told where to connect.
    Sdk(python="asyncpg psycopg psycopg2 pymysql aiomysql mysql MySQLdb", node="pg mysql mysql2"),
    Sdk(
        python="pyodbc oracledb sqlalchemy sqlmodel snowflake clickhouse_connect", node="mssql knex sequelize"
    ),
    Sdk(python="pymongo motor redis neo4j", node="mongodb mongoose redis ioredis"),
    Sdk(python="elasticsearch opensearchpy qdrant_client weaviate chromadb"),
    Sdk(python="supabase", node="@supabase/supabase-js"),
    Sdk(python="jira atlassian azure msal kubernetes litellm geopy cloudscraper curl_cffi"),
    Sdk(python="akshare msrest strands simple_salesforce pymilvus couchbase"),
    Sdk(python="psycopg_pool pymssql aioodbc mariadb trino minio splunklib"),
    Sdk(python="asyncmy pg8000 cx_Oracle clickhouse_driver redshift_connector pyhive databricks"),
    Sdk(python="influxdb influxdb_client cassandra kafka confluent_kafka pika meilisearch hvac ldap3"),
    Sdk(python="jenkins plexapi proxmoxer redminelib zabbix_utils"),
)


@cache
def sdks(language: str) -> dict[str, Sdk]:
    """By the name of the package."""
    found: dict[str, Sdk] = {}
    for sdk in SDKS:
        packages = sdk.python if language == "python" else sdk.node
        found.update(dict.fromkeys(expand(packages), sdk))
    return found
