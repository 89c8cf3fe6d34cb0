// Calls Code Tools in an installed n8n's own node and JavaScript runner, with no server between them.
// Usage: node real_n8n.js FOLDER < calls.json, where a call is [node, arguments].
const fs = require("fs");
const path = require("path");

// Otherwise the runner freezes the built-ins of this process, which here is the node's too.
process.env.NODE_ENV = "test";

const installed = (name) => require(path.resolve(process.argv[2], "node_modules", name));
const { ToolCode } = installed("@n8n/n8n-nodes-langchain/dist/nodes/tools/ToolCode/ToolCode.node.js");
const { JsTaskRunner } = installed("@n8n/task-runner/dist/js-task-runner/js-task-runner.js");
const { MainConfig } = installed("@n8n/task-runner/dist/config/main-config.js");
const from = require("module").createRequire(path.resolve(process.argv[2], "index.js"));
const { NodeHelpers, createEnvProviderState } = from("n8n-workflow");
const { toJsonSchema } = from("@langchain/core/utils/json_schema");

const type = new ToolCode();
const sent = (value) => JSON.parse(JSON.stringify({ value })).value;

// The base class only talks to the server, so a plain one takes its place.
Object.setPrototypeOf(JsTaskRunner, class {});
const runner = new JsTaskRunner(from("@n8n/di").Container.get(MainConfig));
runner.taskTimeout = 10;
runner.makeRpcCall = async () => {};
runner.nodeTypes = { getByNameAndVersion: () => type, onlyUnknown: () => [], addNodeTypeDescriptions() {} };
runner.requestNodeTypes = async () => [];

// What the server knows while an agent, itself given one item, waits for this tool.
// It sends only the parts that the runner asks for, after a look at the code.
function serverData(node, input, wanted) {
  const runData = wanted.dataOfNodes === "all" ? { [node.name]: [{ inputOverride: { ai_tool: input } }] } : {};
  return {
    workflow: { nodes: [node], connections: {}, active: false },
    inputData: wanted.input.include ? { main: [[{ json: { chatInput: "hello" } }]] } : {},
    connectionInputSource: null,
    node,
    runExecutionData: { resultData: { runData } },
    runIndex: 0,
    itemIndex: 0,
    activeNodeName: node.name,
    contextNodeName: node.name,
    siblingParameters: {},
    mode: "manual",
    envProviderState: createEnvProviderState(),
    additionalData: { variables: {} },
  };
}

async function call(written, args) {
  const { properties } = type.description;
  const parameters = NodeHelpers.getNodeParameters(properties, written.parameters, true, false, written, type.description);
  const node = { ...written, parameters };
  const outcome = { parameters, issues: NodeHelpers.getNodeParametersIssues(properties, node, type.description) };
  let input;
  const server = {
    getNode: () => node,
    getMode: () => "manual",
    getWorkflow: () => ({}),
    getNodeParameter: (name, _, fallback) => parameters[name] ?? fallback,
    continueOnFail: () => false,
    addInputData: (_, data) => ((input = data), { index: 0 }),
    addOutputData() {},
    logAiEvent() {},
    async startJob(language, settings) {
      if (language !== "javascript") return { ok: true, result: "not run" };
      runner.requestData = async (_, wanted) => sent(serverData(node, input, wanted));
      try {
        const done = await runner.executeTask({ taskId: "1", settings: sent(settings) }, new AbortController().signal);
        return { ok: true, result: sent(done.result) };
      } catch (error) {
        return { ok: false, error: sent(error) };
      }
    },
  };
  try {
    const tool = (await type.supplyData.call(server, 0)).response;
    Object.assign(outcome, { name: tool.name, shown: toJsonSchema(tool.schema) });
    outcome.output = await tool.invoke(args);
  } catch (error) {
    outcome.refused = error.message;
  }
  return outcome;
}

(async () => {
  const outcomes = [];
  for (const [node, args] of JSON.parse(fs.readFileSync(0, "utf8"))) outcomes.push(await call(node, args));
  process.stdout.write(JSON.stringify(outcomes), () => process.exit(0));
})();
