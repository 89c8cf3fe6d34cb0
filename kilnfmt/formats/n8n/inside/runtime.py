"""What n8n does around a Code Tool's code.

`import` copies these functions into the tool that it writes, so that it gives the output that `run` gives.
Each must therefore stand alone.
"""

import json


def run_script(script: str, query: object, objects_as_json: bool = False) -> str:
    """Run JavaScript as n8n does: as the body of an async function that sees `query`."""
    import quickjs

    engine = quickjs.Context()
    engine.set_memory_limit(256 * 1024 * 1024)
    engine.add_callable("__print", print)
    start = engine.eval("""(call) => {
        const [script, query, objectsAsJson] = JSON.parse(call), { parse, stringify } = JSON, print = __print;
        const shown = (value) => (typeof value === "object" && stringify(value)) || String(value);
        const log = (...values) => print(values.map(shown).join(" ").toWellFormed());
        for (const name of ["__print", "DOMException", "InternalError", "performance", "queueMicrotask"])
            delete globalThis[name];
        globalThis.console = new Proxy({}, { get: () => log });
        globalThis.query = query;
        if (!objectsAsJson) {
            Object.defineProperty = Object.defineProperties = () => ({});
            Object.getPrototypeOf = Reflect.getPrototypeOf = () => ({});
            Object.setPrototypeOf = Reflect.setPrototypeOf = () => false;
        }
        // n8n gives the first line of the message, and the place in the nearest function that has a name.
        const told = (error) => {
            if (objectsAsJson) return String(error?.message ?? error);
            if (typeof error?.message !== "string") return stringify(error) ?? "Unknown error";
            const frames = [...String(error.stack).matchAll(/at ([^<\\s].*) [(]<input>:(\\d+)/g)];
            const frame = frames.find(([, name]) => name !== error.constructor?.name);
            const message = error.message.split("\\n")[0].trim() || "Unknown error";
            return frame ? `${message} [line ${frame[2] - 2}]` : message;
        };
        let outcome = { error: "The code waits for a promise that never settles" };
        (async () => {
            let result = await (async () => {}).constructor(script)();
            // The result leaves n8n's runner as JSON, so a date becomes text and NaN becomes null.
            if (typeof result === "bigint") result = String(result);
            if (!objectsAsJson) result = parse(stringify({ result })).result;
            if (typeof result === "number") result = String(result);
            if (typeof result !== "string" && objectsAsJson) result = stringify(result);
            outcome = typeof result === "string" ? { result } : { error: "Wrong output type returned" };
        })().catch((error) => (outcome = { error: told(error) }));
        return () => stringify(outcome);
    }""")
    finish = start(json.dumps([script, query, objects_as_json]))
    while engine.execute_pending_job():
        pass
    outcome = json.loads(finish())
    if "error" in outcome:
        raise RuntimeError(outcome["error"])
    return str(outcome["result"])


def as_text(result: object) -> str:
    """A result as n8n passes it on: a number as JavaScript writes it, and what JSON cannot hold by str()."""
    if result is None or isinstance(result, bool | dict | list | tuple):
        raise TypeError("Wrong output type returned")
    if isinstance(result, float) and result.is_integer() and abs(result) < 1e21:
        return str(int(result))
    return str(result)
