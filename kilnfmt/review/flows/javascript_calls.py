"""What the functions of Node and its packages do with their arguments. The first rule that fits decides."""

from kilnfmt.review.support import CallRule

URL_OR_OPTIONS = "0 0.url 0.uri 0.hostname 0.host"
_HTTP = (
    r"(?:node:)?(?:axios|got|ky|node-fetch|request(?:-promise)?|superagent|undici)"
    r"(?:\.(?:create|extend|defaults)\(\))?"
)
_FS = r"node:fs(?:-extra|[./]promises)?\."
_DATABASES = "pg|mysql2?|sqlite3?|better-sqlite3|mssql|knex|sequelize"

JAVASCRIPT_ENVIRONMENTS = ("process.env", "process.report")
JAVASCRIPT_CALLS = (
    CallRule(
        "requests", URL_OR_OPTIONS, rf"fetch|{_HTTP}(?:\.(?:get|post|put|patch|delete|head|request|fetch))?"
    ),
    CallRule("requests", "0", r"node:dns(?:[./]promises)?\.(?:lookup|resolve\w*)"),
    CallRule(
        "client", "? 0.baseURL 0.prefixUrl 0.baseUrl", rf"{_HTTP}\.(?:create|extend|defaults)|XMLHttpRequest"
    ),
    CallRule("client", "0", r"Request"),
    CallRule("connects", "1", r"XMLHttpRequest\(\)\.open"),
    CallRule("connects", "1 0.host", r"node:(?:net|tls)\.(?:Socket\(\)\.)?(?:connect|createConnection)"),
    CallRule(
        "connects",
        URL_OR_OPTIONS,
        r"node:https?\.(?:get|request)|WebSocket|EventSource|node:ws(?:\.WebSocket)?",
    ),
    CallRule("url", "0 1", r"(?:node:url\.)?URL"),
    CallRule(
        "shell",
        "0",
        r"node:child_process\.exec(?:Sync)?|node:shelljs\.exec|node:execa\.(?:execaC|c)ommand\w*",
    ),
    CallRule("argv", "", r"node:child_process\.(?:spawn|execFile|fork)(?:Sync)?|node:execa(?:\.\w+)?"),
    CallRule(
        "eval", "0", r"eval|require|import|\$?evaluateExpression|node:vm2?\.(?:run\w+|Script|\w+\(\)\.run)"
    ),
    CallRule("eval", "", r"Function"),
    CallRule(
        "sql", "0 0.text 0.sql", rf"node:(?:{_DATABASES})\b.*\.(?:query|execute|exec|raw|\w+Raw|prepare)"
    ),
    CallRule("sql", "0", r"node:sqlite3?\b(?!.*prepare).*\(\)\.(?:run|all|get|each)"),
    CallRule("uses", "0 0.filename", r"node:better-sqlite3|node:sqlite3?\b.*\.(?:Database(?:Sync)?|open)"),
    CallRule("reads", "0", rf"{_FS}(?:readFile|readJson|createReadStream|open)(?:Sync)?"),
    CallRule(
        "writes",
        "0",
        rf"{_FS}(?:(?:write|append|output)(?:File|Json)|createWriteStream|mkdir|chmod)(?:Sync)?",
    ),
    CallRule("deletes", "0", rf"{_FS}(?:unlink|rm|rmdir|remove)(?:Sync)?"),
    CallRule("lists", "0", rf"{_FS}(?:readdir|opendir|glob)(?:Sync)?"),
    CallRule("looks at", "0", rf"{_FS}(?:exists|l?stat|access)(?:Sync)?"),
    CallRule("copies", "0, 1", rf"{_FS}(?:copy(?:File)?|cp|rename|move|symlink)(?:Sync)?"),
    CallRule("joins", "", r"node:path\.(?:join|resolve)"),
    CallRule("constant", "~", r"node:os\.homedir"),
    CallRule("constant", ".", r"process\.cwd"),
    CallRule("constant", "$TMPDIR", r"node:os\.tmpdir"),
    CallRule("constant", "", r"Array\.isArray"),
    CallRule(
        "same",
        "0",
        r"node:util\.promisify|Promise\.(?:resolve|all)|Object\.(?:freeze|seal)|structuredClone|node:path\.normalize",
    ),
    CallRule("text", "", r"String|console\.\w+"),
    CallRule("recodes", "", r"JSON\.(?:parse|stringify)|(?:en|de)codeURI(?:Component)?"),
    CallRule(
        "number", "", r"Number(?:\.\w+)?|parse(?:Int|Float)|Boolean|BigInt|isNaN|Math\.\w+|Date(?:\.\w+)?"
    ),
    CallRule("digest", "", r"node:crypto\..*\.digest"),
    CallRule("folder", "", r"node:path\.dirname"),
    CallRule("list", "in order", r"Array\.from|Set"),
    CallRule("views", "", r"Object\.(?:keys|values|entries)"),
    CallRule("mapping", "into the first", r"Object\.assign"),
    CallRule("mapping", "", r"Map|Object\.fromEntries"),
    CallRule("promise", "", r"Promise"),
)
