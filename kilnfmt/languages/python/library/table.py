"""What the modules and functions of Python's libraries do. To teach kilnfmt a call, add a row here.

`languages/library.py` explains the columns and the patterns. A row needs a capability only where that differs
from its module's, and then has no wildcard. A name with no row for any start of it is unknown, so a module is
harmless only because it is listed as such.
"""

from typing import NamedTuple

from kilnfmt.languages.library import (
    DYNAMIC_CODE,
    ENVIRONMENT,
    FILESYSTEM,
    HARMLESS,
    NETWORK,
    PROCESS,
    Row,
    expand,
)
from kilnfmt.languages.sdks import sdks

# The values of `only_with`, each of which is also how a report words it.
A_FILE, A_PATH, A_SERVER, A_URL, PICKLES = "a file", "a path", "a server", "a URL", "pickles"
# The values of `online`.
IF_CALLED, IF_GIVEN_URL, IF_IMPORTED = "if called", "if given a URL", "if imported"

_HTTP_PACKAGES = "{requests,niquests,httpx,aiohttp,urllib3,httplib2,cloudscraper,curl_cffi.requests}"
_HTTP = _HTTP_PACKAGES + "{,...*()}"
"""One of those packages, or a client that it has made."""
_VERBS = "{get,post,put,patch,delete,head,options}"
_FILE_DATABASES = "{sqlite3,aiosqlite,duckdb}"
_SERVER_DATABASES = (
    "{psycopg,psycopg2,asyncpg,pymysql,aiomysql,mysql,MySQLdb,pyodbc,oracledb,sqlalchemy,sqlmodel,snowflake,"
    "clickhouse_connect,psycopg_pool,pymssql,aioodbc,mariadb,trino,asyncmy,pg8000,cx_Oracle,clickhouse_driver,redshift_connector,pyhive,databricks.sql}"
)
_QUERIES = "{exec*,fetch,fetchrow,fetchval,sql,query,command,prepare,text,SQL}"

# Where the functions of one family take the argument that matters.
_ADDRESS = "? 0 host address uri url hostname"
_CODE = "0 source name expr"
_SQL = "0 sql query statement operation text"
_OPENED = "0 file filename name path"
_READ = "0 path filename file fp stream filepath_or_buffer io"
_WRITTEN = "0 path name fp fname filename path_or_buf"

_HARMLESS = (
    Row(
        """
        __future__ abc argparse array ast asyncio atexit base64 binascii bisect builtins calendar cmath codecs
        collections colorsys concurrent configparser contextlib contextvars copy csv dataclasses datetime
        decimal difflib email enum errno fnmatch fractions functools graphlib hashlib heapq hmac html http
        importlib io ipaddress itertools json keyword locale logging math mimetypes numbers operator pathlib
        platform plistlib pprint queue quopri random re reprlib sched secrets shlex stat statistics string
        struct textwrap threading time token tokenize tomllib traceback types typing unicodedata unittest
        urllib uuid warnings weakref xml zlib zoneinfo select selectors
        """,
        HARMLESS,
    ),
    Row(
        """
        annotated_types arrow attr attrs babel backoff bs4 cachetools chardet cryptography dateparser dateutil
        emoji holidays html2text humanize jmespath jsonschema jwt Levenshtein lxml markdown markdownify
        markupsafe more_itertools numpy orjson pandas pendulum phonenumbers PIL pycountry pydantic
        pydantic_core pyproj pytest pytz rapidfuzz regex scipy shapely simplejson slugify tabulate tenacity
        thefuzz tomli tqdm typing_extensions ujson unidecode validators xmltodict yaml idna packaging sqlparse
        """,
        HARMLESS,
    ),
    Row("bson defusedxml google.protobuf pythonjsonlogger", HARMLESS),
    Row("certifi colorama fuzzywuzzy loguru nest_asyncio structlog termcolor truststore tzlocal", HARMLESS),
    # Members of modules that are not harmless as a whole.
    Row("importlib.metadata.{version,PackageNotFoundError} http.cookiejar.CookieJar", HARMLESS),
    Row("anyio.{sleep,fail_after,move_on_after} ast.operator", HARMLESS),
    Row("ssl.get_default_verify_paths urllib3.{Retry,util.Retry,util.retry}", HARMLESS),
    Row("{gzip,bz2,lzma}.{compress,decompress} gzip.BadGzipFile zipfile.{BadZipFile,ZIP_DEFLATED}", HARMLESS),
    Row("inspect.{signature,Parameter,cleandoc,getdoc}", HARMLESS),
    Row("inspect.{isawaitable,isclass,iscoroutinefunction,isfunction}", HARMLESS),
    Row("os.{linesep,pathsep,extsep,altsep,curdir,pardir,devnull,name,fsencode,fsdecode,PathLike}", HARMLESS),
    Row("os.{urandom,cpu_count,getpid,strerror,error}", HARMLESS),
    Row("os.path.{basename,split,splitext,splitdrive,splitroot,normcase,isabs}", HARMLESS),
    Row("os.path.{commonpath,commonprefix,relpath}", HARMLESS),
    Row("sys.{stdout,stderr,stdin,exit,argv,version,version_info,hexversion,platform,byteorder}", HARMLESS),
    Row("sys.{maxsize,maxunicode,float_info,int_info,getsizeof,intern,exc_info,exception}", HARMLESS),
    Row("sys.{getrecursionlimit,setrecursionlimit,set_int_max_str_digits}", HARMLESS),
    Row("sys.{getdefaultencoding,implementation}", HARMLESS),
)

_NETWORK = (
    Row("requests httpx urllib.request http.client feedparser", NETWORK, online=IF_IMPORTED),
    Row("aiohttp dns grpc httpcore httplib2 niquests paramiko pycurl urllib3 websocket websockets", NETWORK),
    Row("_socket _ssl socket socketserver ssl syslog wsgiref http.server urllib.robotparser", NETWORK),
    Row("ftplib imaplib nntplib poplib smtplib telnetlib xmlrpc xml.sax.{parse,make_parser}", NETWORK),
    Row("asyncio.{open_unix_connection,start_server,start_unix_server,streams}", NETWORK),
    Row("logging.handlers.{HTTP,SMTP,Socket,Datagram,SysLog}Handler", NETWORK),
    Row(" ".join(sdks("python")), NETWORK),
    # Helpers that send nothing, and exceptions.
    Row(
        "*.**.*{Error,Exception,Warning,Timeout,error} {ftplib,poplib}.error_* socket.timeout", effect="plain"
    ),
    Row("smtplib.SMTP*{Refused,Disconnected} *.**.{exceptions,errors,exc}.*", effect="plain"),
    Row("{requests,httpx,aiohttp,urllib3}.{util,utils,compat,exceptions,auth,codes}...", effect="plain"),
    Row("ssl... socket.{inet,hto,nto}* urllib.request...add_password", effect="plain"),
    Row("xmlrpc.client.*Transport{,.make_connection,.__init__}", effect="plain"),
    # Requests.
    Row("{requests,httpx}." + _VERBS, effect="requests", picks="0 url", online=IF_CALLED),
    Row("{requests,httpx,urllib3}.request httpx.stream", effect="requests", picks="1 url", online=IF_CALLED),
    Row("httplib2.Http().request", effect="requests", picks="0 uri"),
    Row(f"{_HTTP}.{_VERBS} {_HTTP}.{{ws_connect,send}}", effect="requests", picks="0 url"),
    Row(_HTTP + ".{request,stream,urlopen}", effect="requests", picks="1 url"),
    Row("urllib.request.urlopen", effect="requests", picks="0 url", online=IF_CALLED, timeout_at=2),
    Row("urllib.request.build_opener().open", effect="requests", picks="0 url"),
    Row("urllib.request.urlretrieve", effect="downloads", picks="? 1 filename", online=IF_CALLED),
    Row("{playwright,patchright,selenium}...{goto,get}", effect="requests", picks="0 url"),
    Row("socket.{gethostby*,getaddrinfo}", effect="requests", picks="0 host", online=IF_CALLED),
    Row("dns.resolver.{,Resolver().}resolve", effect="requests", picks="0 host"),
    Row(f"requests.api.{_VERBS} requests.api.request ssl.get_server_certificate", online=IF_CALLED),
    # These packages do more besides, and so stay unknown.
    Row("trafilatura.fetch_url newspaper.Article crawl4ai...arun", effect="requests", picks="0 url"),
    Row("yt_dlp.YoutubeDL().{extract_info,download}", effect="requests", picks="0 url"),
    Row("scrapling.**.*Fetcher{,()}.{get,post,fetch,async_fetch}", effect="requests", picks="0 url"),
    Row("langchain_community.**.WebBaseLoader", effect="requests", picks="0 web_paths web_path"),
    # Parsers that fetch what they are given, if that is a URL.
    Row("feedparser.parse", effect="requests", picks="0 url", online=IF_GIVEN_URL),
    Row("pandas.read_html", NETWORK, effect="requests", picks="0 url"),
    Row("pandas.read_* lxml.*.parse", online=IF_GIVEN_URL),
    Row("pandas.read_* lxml...", NETWORK, only_with=A_URL),
    # Clients and prepared requests, which remember where they go.
    Row("urllib.request.Request httpx.URL yarl.URL", effect="client", picks="0 url"),
    Row(_HTTP + ".{Request,build_request}", effect="client", picks="1 url"),
    Row(f"aiohttp.ClientSession {_HTTP}.prepare_request", effect="client", picks="? base_url 0"),
    Row("httpx.{Client,AsyncClient} socket.socket", effect="client", picks="? base_url", online=IF_CALLED),
    Row(
        _HTTP + ".{*Session,*session,*Client,PoolManager,create_scraper}", effect="client", picks="? base_url"
    ),
    Row("requests.{,sessions.}{Session,session}", online=IF_CALLED, blocking_methods=f"{_VERBS} request"),
    Row("urllib.request.build_opener", effect="client", picks="? base_url"),
    Row("urllib.request.ProxyHandler", effect="requests", picks="0 proxies"),
    Row("urllib.request.build_opener urllib3.{*Manager,*Pool}", online=IF_CALLED),
    # Connections.
    Row("socket.create_connection", effect="connects", picks=_ADDRESS, online=IF_CALLED, timeout_at=1),
    Row("http.client.HTTPConnection", effect="connects", picks=_ADDRESS, online=IF_CALLED, timeout_at=2),
    Row("http.client.HTTPSConnection", effect="connects", picks=_ADDRESS, online=IF_CALLED, timeout_at=9),
    Row("asyncio.open_connection", NETWORK, effect="connects", picks=_ADDRESS, online=IF_CALLED),
    Row("xmlrpc.client.ServerProxy", effect="connects", picks=_ADDRESS, online=IF_CALLED),
    Row("smtplib.{SMTP,SMTP_SSL,LMTP} ftplib.FTP* imaplib.IMAP4* poplib.POP3*", online=IF_CALLED),
    Row(
        "smtplib.SMTP*{,().connect} {ftplib,imaplib,poplib,telnetlib}.[A-Z]*",
        effect="connects",
        picks=_ADDRESS,
    ),
    Row("socket...sendto", effect="connects", picks="1"),
    Row("socket...{*connect,*connect_ex,*create_connection}", effect="connects", picks=_ADDRESS),
    Row("{websocket,websockets}.**.{connect,create_connection}", effect="connects", picks=_ADDRESS),
    Row("paramiko...connect urllib3.{HTTP,HTTPS}ConnectionPool", effect="connects", picks=_ADDRESS),
    Row("pymongo.MongoClient redis.**.from_url splunklib.**.connect", effect="connects", picks=_ADDRESS),
    # URLs.
    Row("urllib.parse.{urlunparse,urlunsplit}", effect="address"),
    Row("urllib.parse.urljoin", effect="url", picks="1 0"),
)

_PROCESSES = (
    Row("_posixsubprocess _winapi multiprocessing pty resource signal subprocess webbrowser", PROCESS),
    Row("docker fabric ffmpeg git pexpect plumbum ppadb psutil pytesseract sh", PROCESS),
    Row("patchright playwright pyautogui pynput selenium", PROCESS),
    Row(
        "os.{fork,forkpty,kill,killpg,abort,pidfd_open,nice,wait,waitpid,setsid,setuid,setgid,_exit}", PROCESS
    ),
    Row("os.spawn{l,le,lp,lpe,v,ve,vp,vpe}", PROCESS),
    Row("asyncio.subprocess concurrent.futures.{ProcessPoolExecutor,process} PIL.ImageShow", PROCESS),
    # A line for a shell.
    Row("os.{system,popen}", PROCESS, effect="shell", picks="0 command cmd"),
    Row("subprocess.{getoutput,getstatusoutput} pexpect.{run,spawn}", effect="shell", picks="0 command cmd"),
    Row("asyncio.create_subprocess_shell", PROCESS, effect="shell", picks="0 cmd command"),
    Row("asyncio.subprocess.create_subprocess_shell", effect="shell", picks="0 cmd command"),
    Row("paramiko...exec_command ppadb...shell", effect="shell", picks="0 cmd command"),
    # A program and its words.
    Row("subprocess.{run,call,check_call,check_output,Popen} pty.spawn", effect="argv", picks="0 args"),
    Row("os.startfile", PROCESS, effect="argv", picks="0 args"),
    Row("os.exec{l,le,lp,lpe,v,ve,vp,vpe} os.{posix_spawn,posix_spawnp}", PROCESS, effect="argv"),
    Row("asyncio.create_subprocess_exec", PROCESS, effect="argv"),
    Row("asyncio.subprocess.create_subprocess_exec", effect="argv"),
    # Packages that only start one program.
    Row("ffmpeg...{run,run_async,probe}", effect="starts", picks="ffmpeg"),
    Row("ffmpeg.input", effect="reads", picks="0 filename"),
    Row("pytesseract.**.image_to_*", effect="starts", picks="tesseract"),
    Row("shlex.split", effect="words"),
    Row("shlex.{quote,join} pipes.quote", effect="quotes"),
)

_DYNAMIC_CODE = (
    Row("_ctypes _pickle code codeop ctypes gc inspect marshal pdb pickle pkgutil pydoc runpy", DYNAMIC_CODE),
    Row("shelve sys sys.{modules,path} timeit zipimport logging.config", DYNAMIC_CODE),
    Row("cffi cloudpickle dill jinja2 joblib jsonpickle numexpr sympy", DYNAMIC_CODE),
    Row("builtins.{globals,locals,breakpoint,help} operator.{attrgetter,methodcaller}", DYNAMIC_CODE),
    Row("importlib.{__import__,reload,util,machinery,abc} types.{Code,Function,Lambda}Type", DYNAMIC_CODE),
    Row("{typing,typing_extensions}.get_type_hints typing.ForwardRef pydantic.ImportString", DYNAMIC_CODE),
    Row(
        "unittest.{main,TestLoader} pytest.{main,importorskip} numpy.{ctypeslib,f2py,distutils}", DYNAMIC_CODE
    ),
    Row(
        "yaml.{load,load_all,unsafe_load_all,full_load,full_load_all,Loader,UnsafeLoader,CLoader}",
        DYNAMIC_CODE,
    ),
    Row("numpy.load", DYNAMIC_CODE, only_with=PICKLES),
    Row("builtins.getattr", DYNAMIC_CODE, effect="getattr"),
    Row("builtins.vars", DYNAMIC_CODE, effect="same", picks="0"),
    # Text that is run.
    Row("builtins.{eval,exec,compile,__import__}", DYNAMIC_CODE, effect="eval", picks=_CODE),
    Row("importlib.import_module pandas.eval yaml.unsafe_load", DYNAMIC_CODE, effect="eval", picks=_CODE),
    Row("runpy.* timeit.timeit code...{runsource,push}", effect="eval", picks=_CODE),
    Row("{pickle,marshal,dill,cloudpickle}.{load,loads}", effect="eval", picks=_CODE),
    Row("jinja2.{Template,Environment().from_string}", effect="eval", picks=_CODE),
    Row("sympy.**.{sympify,parse_expr} pandas...().{eval,query}", effect="eval", picks=_CODE),
    Row("numexpr.evaluate langchain_experimental.**.Python*REPL*().{run,invoke}", effect="eval", picks="0"),
    Row("{playwright,patchright}...evaluate selenium...execute_script", effect="eval", picks="0 expression"),
    # Text that leads to other data.
    Row("builtins.str.format{,_map} string.Formatter().{,v}format", effect="formats", picks="0"),
    Row("logging.Formatter", effect="formats", picks="? 0 fmt"),
    Row("jsonschema.**.validate", effect="resolves", picks="1 schema"),
    Row("jsonschema.**.{*Validator,validator_for(),extend()}", effect="resolves", picks="0 schema"),
    Row("jsonschema...{resolve,resolving,resolve_remote,resolve_from_url}", effect="resolves", picks="0 ref"),
)

_DATABASES = (
    Row(f"{_FILE_DATABASES} dbm", FILESYSTEM),
    Row(_FILE_DATABASES + ".connect", effect="database", picks="0 database"),
    Row(
        _SERVER_DATABASES + ".**.{connect,create_*engine,create_*pool}",
        effect="connects",
        picks="? 0 host dsn url conninfo",
    ),
    Row(f"{_FILE_DATABASES}...{_QUERIES} {_SERVER_DATABASES}...{_QUERIES}", effect="sql", picks=_SQL),
    Row("{sqlalchemy,sqlmodel}.**.{select,insert,update,delete}()...", effect="plain"),  # These only build.
    Row("{psycopg,psycopg2}.sql...", effect="plain"),
    Row("psycopg.conninfo.make_conninfo", effect="client", picks="? host 0"),
    Row("sqlalchemy.inspect", NETWORK),  # Not the module of that name.
    Row("pandas.{read_sql,read_sql_query,read_sql_table}", NETWORK, effect="sql", picks=_SQL),
    Row("langchain_community.utilities.{SQLDatabase,sql_database}", NETWORK),
    Row("langchain_community.**.SQLDatabase.from_uri", effect="connects", picks="0 database_uri"),
    Row("langchain_community.**.SQLDatabase...{run,run_no_throw}", effect="sql", picks="0 command"),
    Row("google.cloud.bigquery...query", effect="sql", picks=_SQL),
)

_FILES = (
    Row("bz2 fcntl filecmp fileinput glob gzip linecache lzma mailbox mmap netrc os os.path", FILESYSTEM),
    Row("shutil tarfile tempfile wave zipfile http.cookiejar importlib.{resources,metadata}", FILESYSTEM),
    Row("aiofiles cv2 docx fitz matplotlib openpyxl pdfplumber pptx pymupdf pypdf PyPDF2", FILESYSTEM),
    Row("filelock reportlab toml watchdog PIL.ImageFont markdown.markdownFromFile scipy.io", FILESYSTEM),
    Row("io.open_code tokenize.open argparse.FileType contextlib.chdir logging.handlers", FILESYSTEM),
    Row("xml.dom.pulldom.parse xml.etree.ElementInclude", FILESYSTEM),
    Row("numpy.{fromregex,memmap} pandas.{HDFStore,io}", FILESYSTEM),
    Row("loguru.logger.{add,configure}", FILESYSTEM),
    Row("logging.basicConfig", FILESYSTEM, only_with=A_FILE),
    # The files that the SDKs of services send, save or sign in with.
    Row(
        "{boto3,google,paramiko}...{upload_file,upload_from_filename,put}",
        effect="uploads",
        picks="0 Filename filename localpath",
    ),
    Row(
        "{slack_sdk,huggingface_hub}...{files_upload*,upload_file}",
        effect="uploads",
        picks="file path_or_fileobj",
    ),
    Row("boto3...download_file", effect="writes", picks="2 Filename"),
    Row("google*...from_*_file", effect="reads", picks="0 filename"),
    Row("{google,openai,elevenlabs,selenium}...{save,save_screenshot,*_to_file}", effect="writes", picks="0"),
    Row("{boto3,botocore}...get_credentials", effect="private", picks="~/.aws/credentials"),
    Row("netrc.netrc", effect="private", picks="~/.netrc"),
    # Opening, for what the mode says.
    Row("{builtins,io,codecs}.open io.FileIO anyio.open_file", FILESYSTEM, effect="opens", picks=_OPENED),
    Row(
        "{gzip,bz2,lzma,tarfile,aiofiles,wave}.open zipfile.ZipFile os.fdopen", effect="opens", picks=_OPENED
    ),
    Row("{os,shelve,dbm}.open", effect="uses", picks="0 database"),
    # Reading.
    Row("pandas.read_{csv,table,fwf,json,excel,parquet,feather}", FILESYSTEM, effect="reads", picks=_READ),
    Row("pandas.read_{orc,xml,hdf,sas,spss,stata} pandas.ExcelFile", FILESYSTEM, effect="reads", picks=_READ),
    Row("pandas.read_pickle", DYNAMIC_CODE, effect="reads", picks=_READ),
    Row("numpy.{load,loadtxt,genfromtxt,fromfile} PIL.Image.open", FILESYSTEM, effect="reads", picks=_READ),
    Row("{xml.etree.ElementTree,lxml.etree}.{parse,iterparse}", FILESYSTEM, effect="reads", picks=_READ),
    Row("{xml.dom.minidom,lxml.html,lxml.objectify}.parse", FILESYSTEM, effect="reads", picks=_READ),
    Row("pathlib.Path.{{read,write}_{text,bytes},chmod,{sym,hard}link_to}", effect="path method"),
    Row("pathlib.Path.{open,touch,rename,mkdir,rmdir,unlink,iterdir,glob,rglob}", effect="path method"),
    Row("configparser.*().read", effect="reads", picks=_READ),
    Row("linecache.{getline,getlines} fileinput.input cv2.imread", effect="reads", picks=_READ),
    Row(
        """
        defusedxml.{ElementTree,cElementTree,expatbuilder,lxml,minidom,pulldom,sax}.parse
        defusedxml.{ElementTree,cElementTree}.iterparse
        """,
        FILESYSTEM,
        effect="reads",
        picks=_READ,
    ),
    Row(
        "langchain_community.**.{PyPDF,PyMuPDF,Text,CSV,Docx2txt}Loader", effect="reads", picks="0 file_path"
    ),
    Row("{pypdf,PyPDF2}.PdfReader pdfplumber.open", effect="reads", picks=_READ),
    Row("{fitz,pymupdf}.open", effect="reads", picks="? 0 filename"),
    Row("openpyxl.load_workbook docx.Document pptx.Presentation", effect="reads", picks=_READ),
    # Writing.
    Row("os.{mkdir,makedirs}", effect="creates", picks=_WRITTEN),
    Row("os.{chmod,chown,truncate,utime}", effect="writes", picks=_WRITTEN),
    Row("numpy.{save,savez,savez_compressed,savetxt}", FILESYSTEM, effect="writes", picks=_WRITTEN),
    Row("pandas.ExcelWriter logging.FileHandler", FILESYSTEM, effect="writes", picks=_WRITTEN),
    Row("logging.handlers.*FileHandler matplotlib...savefig cv2.imwrite", effect="writes", picks=_WRITTEN),
    Row("{PIL,openpyxl,docx,pptx}...save", effect="writes", picks=_WRITTEN),
    Row(
        "pandas...to_{csv,json,excel,parquet,pickle,html}", effect="writes", picks=_WRITTEN, but="pandas.to_*"
    ),
    # Managing.
    Row("os.{remove,unlink,rmdir,removedirs} shutil.rmtree", effect="deletes", picks="0 path"),
    Row("os.{listdir,scandir,walk} glob.{glob,iglob}", effect="lists", picks="0 path top pathname"),
    Row("os.{stat,lstat,access,chdir}", effect="looks at", picks="0 path"),
    Row("os.path.{exists,lexists,isfile,isdir,islink,get*}", effect="looks at", picks="0 path"),
    Row("shutil.{copy,copy2,copyfile,copytree,move,unpack_archive}", effect="copies", picks="0 src, 1 dst"),
    Row("os.{rename,replace,link,symlink}", effect="copies", picks="0 src, 1 dst"),
    # Archives and temporary files. A name in angle brackets stands for an open file of that sort.
    Row("shutil.make_archive", effect="copies", picks="2 root_dir, 0 base_name"),
    Row("<file>archive.{write,add}", effect="packs", picks="0 name filename"),
    Row("<file>archive.extractall", effect="writes", picks=_WRITTEN),
    Row("tempfile.*TemporaryFile", effect="temporary"),
    Row("tempfile.mkstemp", effect="temporary", picks="pair"),
    Row("<file>temporary.name", effect="is", picks="$TMPDIR/tmp*"),
    Row("tempfile.{mkdtemp,TemporaryDirectory}", effect="constant", picks="$TMPDIR/tmp*"),
    Row("tempfile.gettempdir", effect="constant", picks="$TMPDIR"),
    # Paths.
    Row("os.sep os.path.sep", HARMLESS, effect="is", picks="/"),
    Row("os.devnull", effect="is", picks="/dev/null"),
    Row("os.path.join", HARMLESS, effect="joins"),
    Row("os.path.dirname", HARMLESS, effect="folder"),
    Row("os.path.{abspath,normpath} os.fspath", HARMLESS, effect="same", picks="0"),
    Row("os.path.realpath", effect="same", picks="0"),
    Row("pathlib.Path.{home,cwd}", FILESYSTEM),
    Row("pathlib.*Path", effect="joins"),
    Row("pathlib.*Path.home", effect="constant", picks="~"),
    Row("pathlib.*Path.cwd os.getcwd", effect="constant", picks="."),
)

_ENVIRONMENT = (
    Row("getpass grp pwd winreg dotenv keyring pydantic_settings", ENVIRONMENT),
    Row("os.{environ,environb,putenv,unsetenv,get_exec_path,getlogin,getuid,geteuid,uname}", ENVIRONMENT),
    Row("uuid.getnode platform.{node,uname} pandas.read_clipboard", ENVIRONMENT),
    Row("os.{getenv,getenvb}", ENVIRONMENT, effect="env", picks="0 key"),
    Row("decouple.config", ENVIRONMENT, effect="env", picks="0 option"),
    Row("os.path.expandvars", ENVIRONMENT, effect="expands"),
    Row("os.path.expanduser", ENVIRONMENT, effect="same", picks="0"),
    Row("keyring.get_password", effect="env", picks="0 service_name"),
    Row("dotenv.load_dotenv", effect="reads", picks="? 0 dotenv_path"),
    Row("{pydantic,pydantic_settings}.BaseSettings", effect="configures"),
    Row("sys.executable", HARMLESS, effect="is", picks="python"),
)

# To offer a tool to a model is no capability. To call a model or another server is.
_FRAMEWORKS = (
    Row("mcp fastmcp", HARMLESS),
    Row("mcp.{client,ClientSession,ClientSessionGroup} fastmcp.{client,Client}", NETWORK),
    Row("fastmcp.server.{proxy,create_proxy,openapi,providers.proxy,providers.openapi}", NETWORK),
    Row("fastmcp...as_proxy", NETWORK, only_with=A_SERVER),
    Row("mcp.{stdio_client,client.stdio,cli} fastmcp.cli", PROCESS),
    Row("fastmcp.client.{,transports.}{,Python,Node,Uv,Uvx,Npx,FastMCP}StdioTransport", PROCESS),
    Row("{mcp,mcp.client.stdio}.StdioServerParameters", PROCESS, effect="argv", picks="command"),
    Row("{fastmcp,mcp.server.fastmcp}.resources.{File,Directory}Resource", FILESYSTEM),
    Row("{fastmcp,mcp.server.fastmcp}.resources.HttpResource", NETWORK),
    Row("{mcp,fastmcp}.**.{Image,Audio,File}", FILESYSTEM, only_with=A_PATH),
    Row("{mcp,fastmcp}.**.{Image,Audio,File}", effect="reads", picks="? 0 path"),
    Row("starlette", HARMLESS),
    Row("starlette.{staticfiles,responses.FileResponse,config}", FILESYSTEM),
    Row("fastapi.{Request,Response,HTTPException,UploadFile,Header,Query,responses}", HARMLESS),
    Row("fastapi.responses.FileResponse", FILESYSTEM),
    Row("starlette.templating", DYNAMIC_CODE),
    Row("langchain_core langchain.{tools,messages}", HARMLESS),
    Row("langchain_core.{language_models,embeddings,vectorstores,retrievers,tracers}", NETWORK),
    Row("langchain_core.load", DYNAMIC_CODE),
    Row("langchain.{agents,chat_models,embeddings,chains} langchain_mcp_adapters", NETWORK),
    Row("langchain.agents.{tool,Tool,AgentState}", HARMLESS),
    Row("langgraph.{types,config,runtime,constants,graph,prebuilt,errors,managed}", HARMLESS),
    Row("langgraph.prebuilt.create_react_agent", NETWORK),
    Row("pydantic_ai agents smolagents", NETWORK),
    Row("pydantic_ai.{RunContext,Tool,ToolReturn,ModelRetry,FunctionToolset,BinaryContent}", HARMLESS),
    Row("pydantic_ai.{ApprovalRequired,CallDeferred,tools,exceptions,messages}", HARMLESS),
    Row("pydantic_ai.toolsets.FunctionToolset", HARMLESS),
    Row(
        "{pydantic_ai,agents}.mcp.MCPServerStdio",
        PROCESS,
        effect="argv",
        picks="0 command 0.command params.command",
    ),
    Row("agents.{,tool.}{function_tool,FunctionTool,ToolOutput{Text,Image,FileContent}}", HARMLESS),
    Row("agents.{RunContextWrapper,tool_context,run_context,exceptions}", HARMLESS),
    Row("smolagents.{,tools.}{tool,Tool}", HARMLESS),
    Row("smolagents.{CodeAgent,PythonInterpreterTool,load_tool,local_python_executor}", DYNAMIC_CODE),
    Row("strands.{tool,ToolContext,types} crewai.tools.tool", HARMLESS),
    Row("strands_tools.{shell,cron,use_computer,file_read}", PROCESS),
    Row("strands_tools.{python_repl,load_tool,calculator}", DYNAMIC_CODE),
    Row("anyio.{run,to_thread,create_task_group,Lock,Event,Semaphore,CapacityLimiter,CancelScope}", HARMLESS),
    Row("anyio.{run,to_thread.run_sync} anyio...start_soon", effect="forwards", picks="0"),
)

# These only move values about. Without a row, a result is taken to be made of all that went in.
_VALUES = (
    Row("builtins.{isinstance,issubclass,hasattr,callable,id,type}", effect="constant"),
    Row("builtins.{str,repr,format,bytes}", effect="text"),
    Row("builtins.print", effect="prints"),
    Row("builtins.setattr", effect="setattr"),
    Row("builtins.{int,float,bool,len,abs,round,sum,range} math.* uuid.* datetime.**.*", effect="number"),
    Row("hashlib.* hmac.*", effect="digest"),
    Row("json.{load,loads} ast.literal_eval yaml.safe_load urllib.parse.{quote,unquote}*", effect="recodes"),
    Row("dataclasses.field pydantic.Field", effect="default", picks="0 default"),
    Row("enum.*Enum", effect="enumerates"),
    Row("<setting>", effect="setting"),
    Row("argparse...add_argument", effect="option"),
    Row("argparse.ArgumentParser argparse...add_{*group,*parser,*parsers}", effect="parser"),
    Row("argparse...parse_*args", effect="parser", picks="? 0 args namespace"),
    Row("typing.cast", effect="same", picks="1"),
    Row("copy.{copy,deepcopy} dataclasses.asdict textwrap.dedent string.Template", effect="same", picks="0"),
    Row(
        "contextlib.closing contextlib...enter_*context csv.writer io.TextIOWrapper", effect="same", picks="0"
    ),
    # Containers.
    Row(
        "builtins.{list,tuple,iter} collections.deque {asyncio,queue}.Queue", effect="list", picks="in order"
    ),
    Row("builtins.{sorted,reversed,set,frozenset}", effect="list"),
    Row("builtins.dict collections.OrderedDict types.{SimpleNamespace,MappingProxyType}", effect="mapping"),
    Row("builtins.{next,min,max} random.choice", effect="picks"),
    Row("builtins.enumerate", effect="zips", picks="numbered"),
    Row("builtins.zip", effect="zips"),
    # Functions that are handed over, and tasks.
    Row("builtins.map {concurrent,multiprocessing}...{map,imap}", effect="maps"),
    Row("functools.partial", effect="partial"),
    Row("asyncio.to_thread concurrent...submit {threading,multiprocessing}.*", effect="forwards", picks="0"),
    Row("asyncio...run_in_executor", effect="forwards", picks="1"),
    Row("asyncio.{run,wait_for,create_task,ensure_future,shield}", effect="same", picks="0"),
    Row("asyncio.*().run_until_complete", effect="same", picks="0"),
    Row("asyncio.gather", effect="gathers"),
)

PYTHON_ROWS = (
    *_HARMLESS,
    *_NETWORK,
    *_PROCESSES,
    *_DYNAMIC_CODE,
    *_DATABASES,
    *_FILES,
    *_ENVIRONMENT,
    *_FRAMEWORKS,
    *_VALUES,
)

OFTEN_OWN_NAMES = frozenset({"agents", "pydantic_ai", "smolagents"})
"""A program's own module of such a name is not also taken for the library, as one called `requests` is."""

PYTHON_ENVIRONMENTS = ("os.environ", "os.environb", "dotenv.dotenv_values()")
"""The objects whose members are variables."""


class Methods(NamedTuple):
    """Capabilities go by names, so in code that imports the package these count on any object."""

    package: str
    capability: str
    names: str
    only_with_path: bool = False
    """Strings and dicts have methods of these names too, but never call them with just one argument."""


METHODS = (
    Methods(
        "pathlib", FILESYSTEM, "open read_bytes read_text write_bytes write_text touch mkdir chmod lchmod"
    ),
    Methods("pathlib", FILESYSTEM, "exists is_dir is_file is_symlink stat lstat readlink resolve samefile"),
    Methods("pathlib", FILESYSTEM, "glob rglob iterdir walk rmdir unlink"),
    Methods("pathlib", FILESYSTEM, "rename copy_into move_into hardlink_to symlink_to"),
    Methods("pathlib", FILESYSTEM, "replace copy move", only_with_path=True),
    Methods("pathlib", ENVIRONMENT, "expanduser"),
    Methods("asyncio", NETWORK, "create_{,unix_}{connection,server} create_datagram_endpoint"),
    Methods("asyncio", NETWORK, "getaddrinfo getnameinfo sock_connect"),
    Methods("asyncio", PROCESS, "subprocess_exec subprocess_shell"),
    Methods("configparser", FILESYSTEM, "read"),
    Methods("xml", FILESYSTEM, "write"),
    Methods("lxml", FILESYSTEM, "write"),
    Methods("PIL", FILESYSTEM, "save"),
    Methods("numpy", FILESYSTEM, "tofile"),
    Methods("pandas", FILESYSTEM, "to_{excel,feather,hdf,parquet,pickle,stata}"),
    Methods("pandas", FILESYSTEM, "to_{csv,json,html,xml,markdown}", only_with_path=True),
    Methods("pandas", NETWORK, "to_sql"),
    Methods("pandas", DYNAMIC_CODE, "eval query"),
    Methods("sqlite3", DYNAMIC_CODE, "load_extension"),
    Methods("string", DYNAMIC_CODE, "get_field"),
)
PATH_KEYWORDS = ("target", "path_or_buf", "path_or_buffer", "buf")
"""Those by which such a method may be given its path."""

MODULE_ALIASES = {
    "posix": "os",
    "nt": "os",
    "posixpath": "os.path",
    "ntpath": "os.path",
    "genericpath": "os.path",
    "_io": "io",
    "bltns": "builtins",
    "__builtins__": "builtins",
    "_operator": "operator",
}

REEXPORTED_MODULES = frozenset(
    expand("""
        bltns builtins codecs ctypes gc http importlib inspect io linecache marshal nt ntpath operator os
        pathlib pickle pkgutil posix posixpath shutil socket ssl subprocess sys tempfile types urllib
    """)
)
"""Modules hold the modules that they import, so `random._os.system` and `json.codecs.open` both work."""

INTERPRETER_ATTRIBUTES = frozenset(
    expand("""
        __base__ __bases__ __builtins__ __closure__ __code__ __getattr__ __getattribute__ __globals__
        __import__ __loader__ __mro__ __reduce__ __reduce_ex__ __self__ __spec__ __subclasses__ ag_frame
        cr_frame f_back f_builtins f_globals f_locals gi_frame tb_frame
    """)
)
"""These lead from any object into the interpreter, and from there to everything."""
