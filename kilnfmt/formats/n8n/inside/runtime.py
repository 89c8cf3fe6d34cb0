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
        const [script, query, objectsAsJson] = JSON.parse(call), { stringify } = JSON, print = __print;
        const shown = (value) => (typeof value === "object" && stringify(value)) || String(value);
        const log = (...values) => print(values.map(shown).join(" ").toWellFormed());
        delete globalThis.__print;
        globalThis.console = new Proxy({}, { get: () => log });
        globalThis.query = query;
        let outcome = { error: "The code waits for a promise that never settles" };
        (async () => {
            let result = await (async () => {}).constructor(script)();
            if (typeof result === "number") result = String(result);
            if (typeof result !== "string" && objectsAsJson) result = stringify(result);
            if (typeof result !== "string") throw new Error("Wrong output type returned");
            outcome = { result };
        })().catch((error) => (outcome = { error: String(error?.message ?? error) }));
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
    """A result as n8n passes it on: a string, or a number written as JavaScript writes it."""
    if isinstance(result, bool) or not isinstance(result, str | int | float):
        raise TypeError("Wrong output type returned")
    if isinstance(result, float) and result.is_integer() and abs(result) < 1e21:
        return str(int(result))
    return str(result)
