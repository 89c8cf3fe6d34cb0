"""What the globals and modules of Node do. To teach kilnfmt a call, add a row here.

`languages/library.py` explains the columns and the patterns. A module is written "node:" and its name. A name
has the capabilities of all rows that list it, and one with a wildcard comes before those.
"""

import re
from functools import cache

from kilnfmt.languages.library import (
    DYNAMIC_CODE,
    ENVIRONMENT,
    FILESYSTEM,
    HARMLESS,
    NETWORK,
    PROCESS,
    UNKNOWN_PACKAGE,
    Row,
    calls_query_method,
    expand,
    has_wildcard,
    injection_sinks,
    row_finder,
)
from kilnfmt.languages.sdks import sdks

URL_OR_OPTIONS = "0 0.url 0.uri 0.hostname 0.host"

_HTTP_PACKAGES = "{,node:}{axios,got,ky,node-fetch,request,request-promise,superagent,undici}"
_HTTP = _HTTP_PACKAGES + "{,.{create,extend,defaults}()}"
"""One of those packages, or a client that it has made."""
_FS = "node:{fs,fs-extra,fs.promises,fs/promises}"
_DATABASES = "node:{pg,mysql,mysql2,sqlite,sqlite3,better-sqlite3,mssql,knex,sequelize}"
_SQLITE = "node:{sqlite,sqlite3}"

_HARMLESS = (
    Row("node:{assert,buffer,console,crypto,events,path,perf_hooks,punycode,querystring,readline}", HARMLESS),
    Row("node:{stream,string_decoder,timers,url,util,zlib}", HARMLESS),
    Row("node:{ajv,cheerio,crypto-js,date-fns,dayjs,decimal.js,js-yaml,jsonwebtoken,lodash,luxon}", HARMLESS),
    Row("node:{marked,mathjs,moment,moment-timezone,uuid,validator,xml2js,zod}", HARMLESS),
    Row("process.{nextTick,hrtime,uptime,version,versions} module.exports", HARMLESS),
)

_DYNAMIC_CODE = (
    Row(
        "node:{vm,vm2,module,inspector,repl,v8,wasi,worker_threads,test,trace_events,async_hooks}",
        DYNAMIC_CODE,
    ),
    Row(
        "WebAssembly module process.{binding,_linkedBinding,dlopen,mainModule,getBuiltinModule}", DYNAMIC_CODE
    ),
    Row("eval require", DYNAMIC_CODE, effect="eval", picks="0"),
    Row("Function", DYNAMIC_CODE, effect="eval"),
    Row("import {,$}evaluateExpression node:{vm,vm2}.{run*,Script,*().run}", effect="eval", picks="0"),
)

_PROCESSES = (
    Row("node:{child_process,cluster,execa,shelljs,puppeteer,playwright}", PROCESS),
    Row("process.{kill,exit,abort,execve}", PROCESS),
    Row("node:child_process.exec{,Sync} node:shelljs.exec", effect="shell", picks="0"),
    Row("node:execa.{execaCommand,command}*", effect="shell", picks="0"),
    Row("node:child_process.{spawn,execFile,fork}{,Sync} node:execa node:execa.*", effect="argv"),
)

_NETWORK = (
    Row("node:{http,https,http2,net,tls,dgram,dns,ws,nodemailer,puppeteer,playwright}", NETWORK),
    Row("node:{axios,got,ky,node-fetch,request,request-promise,superagent,undici}", NETWORK),
    Row(" ".join(f"node:{package}" for package in sdks("javascript")), NETWORK),
    Row("fetch", NETWORK, effect="requests", picks=URL_OR_OPTIONS),
    Row(
        _HTTP + "{,.{get,post,put,patch,delete,head,request,fetch}}", effect="requests", picks=URL_OR_OPTIONS
    ),
    Row("node:{dns,dns.promises,dns/promises}.{lookup,resolve*}", effect="requests", picks="0"),
    Row(_HTTP + ".{create,extend,defaults}", effect="client", picks="? 0.baseURL 0.prefixUrl 0.baseUrl"),
    Row("XMLHttpRequest", NETWORK, effect="client", picks="? 0.baseURL 0.prefixUrl 0.baseUrl"),
    Row("Request", effect="client", picks="0"),
    Row("XMLHttpRequest().open", effect="connects", picks="1"),
    Row("node:{net,tls}.{,Socket().}{connect,createConnection}", effect="connects", picks="1 0.host"),
    Row("WebSocket EventSource", NETWORK, effect="connects", picks=URL_OR_OPTIONS),
    Row("node:{http,https}.{get,request} node:ws node:ws.WebSocket", effect="connects", picks=URL_OR_OPTIONS),
    Row("URL node:url.URL", effect="url", picks="0 1"),
)

_FILES = (
    Row("node:{fs,fs-extra,glob,sqlite,sqlite3,better-sqlite3,xlsx,exceljs,dotenv,shelljs}", FILESYSTEM),
    Row("process.{chdir,loadEnvFile}", FILESYSTEM),
    Row(_FS + ".{readFile,readJson,createReadStream,open}{,Sync}", effect="reads", picks="0"),
    Row(_FS + ".{write,append,output}{File,Json}{,Sync}", effect="writes", picks="0"),
    Row(_FS + ".{createWriteStream,mkdir,chmod}{,Sync}", effect="writes", picks="0"),
    Row(_FS + ".{unlink,rm,rmdir,remove}{,Sync}", effect="deletes", picks="0"),
    Row(_FS + ".{readdir,opendir,glob}{,Sync}", effect="lists", picks="0"),
    Row(_FS + ".{exists,stat,lstat,access}{,Sync}", effect="looks at", picks="0"),
    Row(_FS + ".{copy,copyFile,cp,rename,move,symlink}{,Sync}", effect="copies", picks="0, 1"),
    Row("node:path.{join,resolve}", effect="joins"),
    Row("node:path.dirname", effect="folder"),
    Row("node:path.normalize", effect="same", picks="0"),
    Row("node:os.homedir", effect="constant", picks="~"),
    Row("node:os.tmpdir", effect="constant", picks="$TMPDIR"),
    Row("process.cwd", effect="constant", picks="."),
)

_QUERIES = (
    Row(_DATABASES + "...{query,execute,exec,raw,*Raw,prepare}", effect="sql", picks="0 0.text 0.sql"),
    # A prepared statement's methods take its parameters.
    Row(_SQLITE + "...().{run,all,get,each}", effect="sql", picks="0", but=_SQLITE + "...prepare()..."),
    Row(
        f"node:better-sqlite3 {_SQLITE}...{{Database,DatabaseSync,open}}", effect="uses", picks="0 0.filename"
    ),
)

_ENVIRONMENT = (Row("process node:{os,dotenv}", ENVIRONMENT),)

# These only move values about. Without a row, a result is taken to be made of all that went in.
_VALUES = (
    Row("Array.isArray", effect="constant"),
    Row(
        "node:util.promisify Promise.{resolve,all} Object.{freeze,seal} structuredClone",
        effect="same",
        picks="0",
    ),
    Row("String console.*", effect="text"),
    Row("JSON.{parse,stringify} {encode,decode}URI{,Component}", effect="recodes"),
    Row("Number Number.* parseInt parseFloat Boolean BigInt isNaN Math.* Date Date.*", effect="number"),
    Row("node:crypto...digest", effect="digest"),
    Row("Array.from Set", effect="list", picks="in order"),
    Row("Object.{keys,values,entries}", effect="views"),
    Row("Object.assign", effect="mapping", picks="into the first"),
    Row("Map Object.fromEntries", effect="mapping"),
    Row("Promise", effect="promise"),
)

JAVASCRIPT_ROWS = (
    *_HARMLESS,
    *_DYNAMIC_CODE,
    *_PROCESSES,
    *_NETWORK,
    *_FILES,
    *_QUERIES,
    *_ENVIRONMENT,
    *_VALUES,
)

JAVASCRIPT_ENVIRONMENTS = ("process.env", "process.report")
"""The objects whose members are variables."""

_GATEWAYS = ("globalThis", "global", "this", "require", "module", "module.require", "process", "node:process")
_PACKAGE = re.compile(r"node:((?:@[\w-]+/)?\w[\w-]*)(?![\w:-])")
_LITERAL_REQUIRE = re.compile(r"""\brequire\((["'][\w@/:.-]*["'])\)""")


class Library:
    """The capabilities of each name, by the table and the rows that one host adds."""

    def __init__(self, host_rows: tuple[Row, ...] = (), gateways: tuple[str, ...] = ()) -> None:
        self.gateways = {*_GATEWAYS, *gateways}
        """Each leads to capabilities of several kinds, so it matters which of its members is taken."""
        rows = [row for row in (*JAVASCRIPT_ROWS, *host_rows) if row.capability is not None]
        self._find_by_wildcard = row_finder(row for row in rows if has_wildcard(row.names))
        self._kinds: dict[str, tuple[str, ...]] = {}
        for row in rows:
            kinds = (row.capability,) if row.capability else ()
            for name in expand(row.names):
                self._kinds[name] = self._kinds.get(name, ()) + kinds

    def kinds_of(self, name: str, *, known_only: bool = False) -> tuple[str, ...]:
        """By the longest start of the name that is listed. A file that is loaded is dynamic code."""
        if name.startswith("node:process"):
            name = name.removeprefix("node:")
        if kind := self._find_by_wildcard(name).capability:
            return (kind,)
        leaves_package = ".." in name
        if not leaves_package and (start := self._listed_start(name)):
            return self._kinds[start]
        if known_only or not name.startswith("node:"):
            return ()
        return (UNKNOWN_PACKAGE,) if _PACKAGE.match(name) and not leaves_package else (DYNAMIC_CODE,)

    def _listed_start(self, name: str) -> str | None:
        ends = [mark.start() for mark in re.finditer(r"[./]", name)]
        for end in reversed([*ends, len(name)]):
            if name[:end] in self._kinds:
                return name[:end]
        return None

    def unknown_package(self, name: str) -> str:
        """Empty if the name is known."""
        match = _PACKAGE.match(name)
        return match[1] if match and self.kinds_of(name) == (UNKNOWN_PACKAGE,) else ""


library_with = cache(Library)


def may_inject(text: str, host_rows: tuple[Row, ...] = ()) -> bool:
    """False only if the code names nothing that runs a command, code or a query. It need not be parsed."""
    # `require` is a sink only if it is given more than a module's name.
    words = re.findall(r"\w+", _LITERAL_REQUIRE.sub(r" \1 ", text))
    return not _sink_words(host_rows).isdisjoint(words) or calls_query_method(text)


@cache
def _sink_words(host_rows: tuple[Row, ...]) -> set[str]:
    """The global that each sink starts from, or the last word in the name of its package."""
    sinks = injection_sinks((*JAVASCRIPT_ROWS, *host_rows))
    return {re.split(r"\W", sink.partition(".")[0])[-1] for sink in sinks}
