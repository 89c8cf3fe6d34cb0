"""What the globals and modules of Node can do. A module is written "node:" and its name."""

import re
from functools import cache

from kilnfmt.review.services import sdks
from kilnfmt.review.support import (
    DYNAMIC_CODE,
    ENVIRONMENT,
    FILESYSTEM,
    HARMLESS,
    NETWORK,
    PROCESS,
    UNKNOWN_PACKAGE,
    HostNames,
)

_MODULES = {
    HARMLESS: """assert buffer console crypto events path perf_hooks punycode querystring readline stream
        string_decoder timers url util zlib ajv cheerio crypto-js date-fns dayjs decimal.js js-yaml
        jsonwebtoken lodash luxon marked mathjs moment moment-timezone uuid validator xml2js zod""",
    DYNAMIC_CODE: "vm vm2 module inspector repl v8 wasi worker_threads test trace_events async_hooks",
    PROCESS: "child_process cluster execa shelljs puppeteer playwright",
    NETWORK: """http https http2 net tls dgram dns axios got ky node-fetch request request-promise
        superagent undici ws nodemailer puppeteer playwright""",
    FILESYSTEM: "fs fs-extra glob sqlite sqlite3 better-sqlite3 xlsx exceljs dotenv shelljs",
    ENVIRONMENT: "os dotenv",
}


_GLOBALS = {
    HARMLESS: "process.nextTick process.hrtime process.uptime process.version process.versions"
    " module.exports",
    DYNAMIC_CODE: """eval Function WebAssembly require module
        process.binding process._linkedBinding process.dlopen process.mainModule process.getBuiltinModule""",
    PROCESS: "process.kill process.exit process.abort process.execve",
    NETWORK: "fetch XMLHttpRequest WebSocket EventSource",
    FILESYSTEM: "process.chdir process.loadEnvFile",
    ENVIRONMENT: "process",
}
_PACKAGE = re.compile(r"node:((?:@[\w-]+/)?\w[\w-]*)(?![\w:-])")
_GATEWAYS = ("globalThis", "global", "this", "require", "module", "module.require", "process", "node:process")


class Library:
    """The tables above, with what one host adds."""

    def __init__(self, host: HostNames) -> None:
        self.gateways = {*_GATEWAYS, *host.gateways}
        """Each leads to capabilities of several kinds, so it matters which of its members is taken."""
        self._patterns = host.patterns
        self._kinds: dict[str, tuple[str, ...]] = {}
        modules = (*_MODULES.items(), (NETWORK, " ".join(sdks("javascript"))))
        for prefix, tables in (("node:", modules), ("", (*_GLOBALS.items(), *host.listed))):
            for kind, name in ((kind, prefix + name) for kind, names in tables for name in names.split()):
                self._kinds[name] = (*self._kinds.get(name, ()), *filter(None, [kind]))

    def kinds_of(self, name: str, *, known_only: bool = False) -> tuple[str, ...]:
        """By the longest start of the name that is listed. A file that is loaded is dynamic code."""
        name = name.removeprefix("node:") if name.startswith("node:process") else name
        if matched := tuple(kind for kind, pattern in self._patterns if re.fullmatch(pattern, name)):
            return matched
        ends = [len(name), *(mark.start() for mark in reversed(list(re.finditer(r"[./]", name))))]
        for end in ends if ".." not in name else ():
            if name[:end] in self._kinds:
                return self._kinds[name[:end]]
        if known_only or not name.startswith("node:"):
            return ()
        return (UNKNOWN_PACKAGE,) if _PACKAGE.match(name) and ".." not in name else (DYNAMIC_CODE,)

    def unknown_package(self, name: str) -> str:
        """Empty if the name is known."""
        match = _PACKAGE.match(name)
        return match[1] if match and self.kinds_of(name) == (UNKNOWN_PACKAGE,) else ""


library_of = cache(Library)
