"""What the functions of Python's libraries do with their arguments. The first rule that fits decides."""

from kilnfmt.review.support import CallRule

_HTTP = r"(?:requests|httpx|aiohttp|urllib3|httplib2|cloudscraper|curl_cffi\.requests)(?:\.[\w.]+\(\))*"
_DATABASES = (
    "sqlite3|aiosqlite|duckdb|psycopg2?|asyncpg|pymysql|aiomysql|mysql|MySQLdb|pyodbc|oracledb|sqlalchemy"
    "|sqlmodel|snowflake|clickhouse_connect"
)

PYTHON_ENVIRONMENTS = ("os.environ", "os.environb", "dotenv.dotenv_values()")
PYTHON_CALLS = (
    CallRule("env", "0 key", r"os\.getenvb?"),
    CallRule("env", "0 service_name", r"keyring\.get_password"),
    CallRule("is", "python", r"sys\.executable"),
    CallRule("is", "/", r"os\.(?:path\.)?sep"),
    CallRule("is", "$TMPDIR/tmp*", r"<file>temporary\.name"),
    CallRule("temporary", "", r"tempfile\.\w*TemporaryFile"),
    CallRule("temporary", "pair", r"tempfile\.mkstemp"),
    CallRule("prints", "", r"builtins\.print"),
    CallRule("folder", "", r"os\.path\.dirname"),
    CallRule("expands", "", r"os\.path\.expandvars"),
    CallRule(
        "plain",
        "",
        r"(?:requests|httpx|aiohttp|urllib3)\.(?:utils?|compat|exceptions|auth|codes)\..*|ssl\..*|socket\.(?:inet|[hn]to)\w+",
    ),
    CallRule("requests", "0 url", rf"{_HTTP}\.(?:get|post|put|patch|delete|head|options|ws_connect|send)"),
    CallRule("requests", "0 uri", r"httplib2\.Http\(\)\.request"),
    CallRule("requests", "1 url", rf"{_HTTP}\.(?:request|stream|urlopen)"),
    CallRule(
        "requests",
        "0 url",
        r"urllib\.request\.(?:urlopen|build_opener\(\)\.open)|feedparser\.parse",
    ),
    CallRule("requests", "0 url", r"pandas\.read_html|(?:playwright|selenium)\..*\.(?:goto|get)"),
    CallRule(
        "requests",
        "0 host",
        r"socket\.(?:gethostby\w+|getaddrinfo)|dns\.resolver\.(?:Resolver\(\)\.)?resolve",
    ),
    CallRule("client", "0 url", r"urllib\.request\.Request|httpx\.URL|yarl\.URL"),
    CallRule("client", "1 url", rf"{_HTTP}\.(?:Request|build_request)"),
    CallRule("client", "? base_url 0", rf"aiohttp\.ClientSession|{_HTTP}\.prepare_request"),
    CallRule(
        "client",
        "? base_url",
        rf"{_HTTP}\.(?:\w*[sS]ession|\w*Client|PoolManager|create_scraper)|socket\.socket",
    ),
    CallRule("connects", "1", r"socket\..*\.sendto"),
    CallRule(
        "connects",
        "? 0 host address uri url hostname",
        r"socket\..*(?:connect|connect_ex|create_connection)|http\.client\.HTTPS?Connection|smtplib\.SMTP\w*"
        r"(?:\(\)\.connect)?|(?:ftplib|imaplib|poplib|telnetlib)\.[A-Z]\w*|asyncio\.open_connection"
        r"|websockets?\.(?:\w+\.)*(?:connect|create_connection)|paramiko\..*\.connect|urllib3\.HTTPS?ConnectionPool"
        r"|xmlrpc\.client\.ServerProxy|pymongo\.MongoClient|redis\.(?:\w+\.)*from_url",
    ),
    CallRule(
        "connects",
        "? 0 host dsn url conninfo",
        rf"(?!sqlite3|aiosqlite|duckdb)(?:{_DATABASES})\.(?:\w+\.)*(?:connect|create_\w*(?:engine|pool))",
    ),
    CallRule("address", "", r"urllib\.parse\.urlun(?:parse|split)"),
    CallRule("url", "1 0", r"urllib\.parse\.urljoin"),
    CallRule(
        "shell",
        "0 command cmd",
        r"os\.(?:system|popen)|subprocess\.get(?:status)?output|pexpect\.(?:run|spawn)",
    ),
    CallRule(
        "shell",
        "0 cmd command",
        r"asyncio\.(?:subprocess\.)?create_subprocess_shell|paramiko\..*\.exec_command",
    ),
    CallRule(
        "argv", "0 args", r"subprocess\.(?:run|call|check_call|check_output|Popen)|pty\.spawn|os\.startfile"
    ),
    CallRule(
        "argv", "", r"asyncio\.(?:subprocess\.)?create_subprocess_exec|os\.(?:exec[lv]\w*|posix_spawnp?)"
    ),
    CallRule("words", "", r"shlex\.split"),
    CallRule("quotes", "", r"shlex\.(?:quote|join)|pipes\.quote"),
    CallRule(
        "eval",
        "0 source name expr",
        r"builtins\.(?:eval|exec|compile|__import__)|importlib\.import_module|runpy\.\w+|pandas\.eval|timeit\.timeit"
        r"|(?:pickle|marshal|dill|cloudpickle)\.loads?|yaml\.unsafe_load|code\..*\.(?:runsource|push)|sympy\.(?:\w+\.)*(?:sympify|parse_expr)"
        r"|jinja2\.(?:Template|Environment\(\)\.from_string)|pandas\..*\(\)\.(?:eval|query)",
    ),
    CallRule(
        "sql",
        "0 sql query statement operation text",
        rf"(?:{_DATABASES})\b.*\.(?:exec\w*|fetch|fetchrow|fetchval|sql|query|command|prepare|text|SQL)"
        r"|pandas\.read_sql\w*|google\.cloud\.bigquery\..*\.query",
    ),
    CallRule(
        "uploads",
        "0 Filename filename localpath",
        r"(?:boto3|google|paramiko)\b.*\.(?:upload_(?:file|from_filename)|put)",
    ),
    CallRule(
        "uploads",
        "file path_or_fileobj",
        r"(?:slack_sdk|huggingface_hub)\b.*\.(?:files_upload\w*|upload_file)",
    ),
    CallRule("writes", "2 Filename", r"boto3\b.*\.download_file"),
    CallRule("reads", "0 filename", r"google\w*\..*\.from_\w+_file"),
    CallRule(
        "writes", "0", r"(?:google|openai|elevenlabs|selenium)\b.*\.(?:save|save_screenshot|\w+_to_file)"
    ),
    CallRule("reads", "? 0 dotenv_path", r"dotenv\.load_dotenv"),
    CallRule("downloads", "? 1 filename", r"urllib\.request\.urlretrieve"),
    CallRule("packs", "0 name filename", r"<file>archive\.(?:write|add)"),
    CallRule("copies", "2 root_dir, 0 base_name", r"shutil\.make_archive"),
    CallRule("private", "~/.netrc", r"netrc\.netrc"),
    CallRule("private", "~/.aws/credentials", r"boto(?:3|core)\b.*\.get_credentials"),
    CallRule(
        "opens",
        "0 file filename name path",
        r"(?:builtins|io|codecs|gzip|bz2|lzma|tarfile|aiofiles|wave)\.open|zipfile\.ZipFile"
        r"|io\.FileIO|os\.fdopen",
    ),
    CallRule("uses", "0 database", r"(?:sqlite3|aiosqlite|duckdb)\.connect|(?:shelve|dbm|os)\.open"),
    CallRule(
        "reads",
        "0 path filename file fp stream filepath_or_buffer io",
        r"pandas\.(?:read_(?!clipboard)\w+|ExcelFile)|numpy\.(?:load|loadtxt|genfromtxt|fromfile)|PIL\.Image\.open"
        r"|(?:xml\.etree\.ElementTree|xml\.dom\.minidom|lxml\.\w+)\.(?:iter)?parse|openpyxl\.load_workbook"
        r"|linecache\.getlines?|configparser\.\w+\(\)\.read|(?:pypdf|PyPDF2)\.PdfReader|(?:pdfplumber|fitz|pymupdf)\.open"
        r"|fileinput\.input|pathlib\.Path\.read_\w+|docx\.Document|pptx\.Presentation|cv2\.imread",
    ),
    CallRule(
        "writes",
        "0 path name fp fname filename path_or_buf",
        r"os\.(?:mkdir|makedirs|chmod|chown|truncate|utime)|numpy\.save\w*|matplotlib\..*\.savefig|cv2\.imwrite"
        r"|(?:PIL|openpyxl|docx|pptx)\..*\.save|pandas\..*\.to_(?:csv|json|excel|parquet|pickle|html)"
        r"|<file>archive\.extractall|pandas\.ExcelWriter|logging\.(?:handlers\.)?\w*FileHandler",
    ),
    CallRule("deletes", "0 path", r"os\.(?:remove|unlink|rmdir|removedirs)|shutil\.rmtree"),
    CallRule("lists", "0 path top pathname", r"os\.(?:listdir|scandir|walk)|glob\.i?glob"),
    CallRule(
        "looks at", "0 path", r"os\.(?:l?stat|access|chdir)|os\.path\.(?:l?exists|is(?:file|dir|link)|get\w+)"
    ),
    CallRule(
        "copies",
        "0 src, 1 dst",
        r"shutil\.(?:copy|copy2|copyfile|copytree|move|unpack_archive)|os\.(?:rename|replace|(?:sym)?link)",
    ),
    CallRule("joins", "", r"os\.path\.join|pathlib\.\w*Path"),
    CallRule("constant", "~", r"pathlib\.\w*Path\.home"),
    CallRule("constant", ".", r"pathlib\.\w*Path\.cwd|os\.getcwd"),
    CallRule("constant", "$TMPDIR", r"tempfile\.gettempdir"),
    CallRule("constant", "$TMPDIR/tmp*", r"tempfile\.(?:mkdtemp|TemporaryDirectory)"),
    CallRule("constant", "", r"builtins\.(?:isinstance|issubclass|hasattr|callable|id|type)"),
    CallRule("default", "0 default", r"dataclasses\.field|pydantic\.Field"),
    CallRule("same", "1", r"typing\.cast"),
    CallRule(
        "same",
        "0",
        r"os\.path\.(?:expanduser|abspath|realpath|normpath)|os\.fspath|copy\.(?:deep)?copy|textwrap\.dedent"
        r"|string\.Template|contextlib\.(?:closing|.*\.enter_\w*context)|csv\.writer|io\.TextIOWrapper|dataclasses\.asdict|builtins\.vars"
        r"|asyncio\.(?:run|wait_for|create_task|ensure_future|shield|\w+\(\)\.run_until_complete)",
    ),
    CallRule("text", "", r"builtins\.(?:str|repr|format|bytes)"),
    CallRule(
        "recodes", "", r"json\.loads?|ast\.literal_eval|yaml\.safe_load|urllib\.parse\.(?:quote|unquote)\w*"
    ),
    CallRule(
        "number",
        "",
        r"builtins\.(?:int|float|bool|len|abs|round|sum|range)|math\.\w+|uuid\.\w+|datetime\.[\w.]+",
    ),
    CallRule("digest", "", r"hashlib\.\w+|hmac\.\w+"),
    CallRule(
        "list", "in order", r"builtins\.(?:list|tuple|iter)|collections\.deque|(?:asyncio|queue)\.Queue"
    ),
    CallRule("list", "", r"builtins\.(?:sorted|reversed|set|frozenset)"),
    CallRule("maps", "", r"builtins\.map|(?:concurrent|multiprocessing)\..*\.i?map"),
    CallRule("gathers", "", r"asyncio\.gather"),
    CallRule("picks", "", r"builtins\.(?:next|min|max)|random\.choice"),
    CallRule("zips", "numbered", r"builtins\.enumerate"),
    CallRule("zips", "", r"builtins\.zip"),
    CallRule(
        "mapping", "", r"builtins\.dict|collections\.OrderedDict|types\.(?:SimpleNamespace|MappingProxyType)"
    ),
    CallRule("getattr", "", r"builtins\.getattr"),
    CallRule("setattr", "", r"builtins\.setattr"),
    CallRule(
        "forwards", "0", r"asyncio\.to_thread|concurrent\..*\.submit|(?:threading|multiprocessing)\.\w+"
    ),
    CallRule("forwards", "1", r"asyncio\..*\.run_in_executor"),
    CallRule("enumerates", "", r"enum\.\w*Enum"),
    CallRule("configures", "", r"pydantic(?:_settings)?\.BaseSettings"),
    CallRule("partial", "", r"functools\.partial"),
)
