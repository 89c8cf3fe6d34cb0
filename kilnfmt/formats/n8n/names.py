"""n8n's kind of artifact and its option, and the names that a Code Tool can use without defining them."""

from __future__ import annotations

from kilnfmt.core.project import Option

KIND = "n8n_tool"
PROFILE = Option("n8n-profile", ("stock", "sandbox"), "Which kind of n8n runs the nodes.")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ALWAYS_THERE = _words("""
    query console arguments globalThis Infinity NaN eval isFinite isNaN parseFloat parseInt decodeURI
    decodeURIComponent encodeURI encodeURIComponent escape unescape atob btoa queueMicrotask
    Object Function Boolean Symbol Number BigInt Math Date String RegExp Array Map Set WeakMap WeakSet WeakRef
    JSON Promise Proxy Reflect Iterator FinalizationRegistry Atomics DataView ArrayBuffer SharedArrayBuffer
    Error AggregateError EvalError RangeError ReferenceError SyntaxError TypeError URIError
    Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array
    BigInt64Array BigUint64Array Float32Array Float64Array
""")
"""The language's own, which QuickJS has too, and the two that kilnfmt supplies."""

TIMERS = _words("setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate")
NETWORK_GLOBALS = _words("fetch XMLHttpRequest WebSocket EventSource axios $http")
FROM_N8N = (
    TIMERS
    | NETWORK_GLOBALS - {"axios"}
    | _words("""
        require module exports process global helpers items item DateTime Duration Interval
        getNodeParameter getWorkflowStaticData Intl WebAssembly Buffer FormData TextDecoder TextEncoder
        TextDecoderStream TextEncoderStream URL URLSearchParams structuredClone crypto performance
        AbortController Blob Headers Request Response ReadableStream __dirname __filename
    """)
)
"""What n8n or Node may provide, depending on version and settings. So may any name that starts with `$`."""

NEED_LOCALES = _words("toLocaleString toLocaleDateString toLocaleTimeString localeCompare")

PYTHON_GLOBALS = _words("""
    _ _input _json _binary _item _items _node _env _vars _secrets _execution _workflow _now _today _jmespath
    _jmesPath _prevNode _runIndex _itemIndex _parameter _mode _fromAI _evaluateExpression _getNodeParameter
    _getWorkflowStaticData helpers DateTime Duration Interval
""")
"""n8n 1 gives Python the same data as JavaScript, with `_` for `$`."""
PYODIDE_MODULES = _words("js pyodide pyodide_js micropip")


def is_from_n8n(name: str) -> bool:
    return name.startswith("$") or name in FROM_N8N
