"""What n8n 2 gives a Code Tool with its default settings. Rules, `run` and converting all read this table.

`tests/formats/n8n/test_real_n8n.py` holds it against an installed n8n. The rows for Python come from the
source of n8n's Python runner, which npm does not ship, so that test cannot cover them.
"""

from typing import NamedTuple


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Facts(NamedTuple):
    portable: frozenset[str]
    """The globals that QuickJS has too, with `query` and `console`, which kilnfmt supplies."""
    provided: frozenset[str]
    """All other globals. Only a running n8n has them."""
    absent: frozenset[str]
    """Globals that authors know from Node, browsers and older nodes, and that are not there."""
    helpers: frozenset[str]
    """The members of `helpers` that work."""
    input_members: frozenset[str]
    """All that `$input` has."""
    from_ai: frozenset[str]
    """The spellings of the function that gives other kinds of tool a parameter, and this kind none."""
    refused: frozenset[str]
    """What throws, until an administrator allows it."""
    disabled: frozenset[str]
    """What is replaced by a function that does nothing."""
    formats: frozenset[str]
    """The values of a string's `format` that are enforced."""
    python_denied: frozenset[str]
    """The built-ins that are taken away. A `class` statement needs `__build_class__`."""
    python_blocked_names: frozenset[str]
    python_blocked_attributes: frozenset[str]
    """With one of these, one of those names or any import, the code is not started."""
    python_gone: frozenset[str]
    """The globals that only n8n 1 had: JavaScript's, with `_` for `$`."""
    python_gone_modules: frozenset[str]


N8N_2 = Facts(
    portable=_words("""
        query console arguments globalThis Infinity NaN eval isFinite isNaN parseFloat parseInt decodeURI
        decodeURIComponent encodeURI encodeURIComponent escape unescape atob btoa
        Object Function Boolean Symbol Number BigInt Math Date String RegExp Array Map Set WeakMap WeakSet
        WeakRef JSON Promise Proxy Reflect Iterator FinalizationRegistry DisposableStack AsyncDisposableStack
        Error AggregateError EvalError RangeError ReferenceError SuppressedError SyntaxError TypeError
        URIError Atomics DataView ArrayBuffer SharedArrayBuffer Int8Array Uint8Array Uint8ClampedArray
        Int16Array Uint16Array Int32Array Uint32Array BigInt64Array BigUint64Array Float16Array Float32Array
        Float64Array
    """),
    provided=_words("""
        require module global helpers items DateTime Duration Interval Intl WebAssembly Buffer FormData
        TextDecoder TextEncoder TextDecoderStream TextEncoderStream
        setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate
        $ $agentInfo $binary $data $env $evaluateExpression $evaluation $execution $executionId $fromAI
        $fromAi $fromai $getPairedItem $getWorkflowStaticData $input $item $itemIndex $items $jmesPath
        $jmespath $json $mode $node $nodeId $nodeVersion $now $parameter $position $prevNode $rawParameter
        $resumeWebhookUrl $runIndex $secrets $self $thisItem $thisItemIndex $thisRunIndex $today $tool $vars
        $webhookId $workflow
    """),
    absent=_words("""
        fetch XMLHttpRequest WebSocket EventSource Headers Request Response AbortController AbortSignal
        URL URLSearchParams Blob File ReadableStream WritableStream DOMParser DOMException Event EventTarget
        structuredClone queueMicrotask crypto performance process navigator window document localStorage
        exports __dirname __filename item getNodeParameter getWorkflowStaticData getCredentials getInputData
    """),
    helpers=_words("""
        httpRequest request assertBinaryData binaryToString getBinaryDataBuffer prepareBinaryData
        setBinaryDataBuffer
    """),
    input_members=_words("all first last item params context"),
    from_ai=_words("$fromAI $fromAi $fromai"),
    refused=_words("require import $env $evaluateExpression"),
    disabled=_words("""
        Object.defineProperty Object.defineProperties Object.getPrototypeOf Object.setPrototypeOf
        Reflect.getPrototypeOf Reflect.setPrototypeOf
    """),
    formats=_words("email uri uuid date time date-time duration ip ipv4 ipv6 binary"),
    python_denied=_words("""
        eval exec compile open input breakpoint getattr object type vars setattr delattr hasattr dir
        memoryview __build_class__ globals locals license help credits copyright
    """),
    python_blocked_names=_words("__name__ __builtins__ __globals__ __loader__ __spec__ __import__"),
    python_blocked_attributes=_words("""
        __class__ __dict__ __base__ __bases__ __mro__ __subclasses__ __module__ __qualname__ __annotations__
        __code__ __closure__ __globals__ __builtins__ __self__ __func__ __wrapped__ __traceback__
        __getattr__ __getattribute__ __setattr__ __delattr__ tb_frame tb_next f_back f_code f_globals f_locals
    """),
    python_gone=_words("""
        _ _input _json _binary _item _node _env _vars _secrets _execution _workflow _now _today _jmespath
        _jmesPath _prevNode _runIndex _itemIndex _parameter _mode _fromAI _evaluateExpression
        _getNodeParameter _getWorkflowStaticData helpers DateTime Duration Interval
    """),
    python_gone_modules=_words("js pyodide pyodide_js micropip"),
)

PYTHON_GLOBALS = N8N_2.python_gone | {"_items"}
"""What some version of n8n gives Python beside its input."""
