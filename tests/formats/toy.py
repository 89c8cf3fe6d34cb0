"""A whole format in one file. docs/architecture.md walks through it.

A toy tool is `NAME.toy`: Python with a `run(text)`, under a first line that starts `# does: `.
"""

import os

from kilnfmt.check.rule import CheckSupport, Example, rule
from kilnfmt.convert.tool import CannotKeep, Converter, Export, PortableTool
from kilnfmt.core.decoding import Reading
from kilnfmt.core.model import Artifact, Problem, Source
from kilnfmt.core.project import Format, Kind, Option
from kilnfmt.languages.library import NETWORK, Row
from kilnfmt.review.support import HostNames, ReviewSupport
from kilnfmt.run.job import Job, Program
from kilnfmt.run.support import RunSupport
from kilnfmt.trees.base import join

HEADER = "# does: "
SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The text."}},
    "required": ["text"],
}
VOICE = Option("toy-voice", ("plain", "loud"), "How a toy gives its result.")
SHOUT = f"{HEADER}Put a text in capitals.\ndef run(text: str) -> str:\n    return text.upper()\n"


def read(tree, folder, entries):
    return [
        read_tool(tree, join(folder, name), name[:-4]) for name in entries if name.endswith(".toy")
    ] or None


def read_tool(tree, path, name):
    reading = Reading(tree)
    text = reading.text(path)
    if text is not None and not text.startswith(HEADER):
        reading.problems.append(Problem("invalid-metadata", path, "the header is missing", f"add `{HEADER}`"))
    description = (text or "").partition("\n")[0].removeprefix(HEADER)
    return Artifact(
        kind="toy",
        id=name,
        name=name,
        path=path,
        behaviour={"description": description},
        files=reading.files,
        sources=() if reading.problems else (Source("code", path, text),),
        problems=tuple(reading.problems),
        function_name=name,
        description=description,
        schema=SCHEMA,
    )


def example(text):
    return Example({"shout.toy": text}, {"shout.toy": text})


@rule("error", ("toy",), before=example(SHOUT.replace("run", "main")), after=example(SHOUT))
def toy_without_run(context):
    """A toy has no `run`.

    That is the only function which its host calls.
    """
    if context.compiles and not context.code.top_level("run"):
        yield context.at(context.code.module, "there is no `run`", "add one")


PROGRAM = """
def main(payload, ask):
    namespace = {}
    exec(payload["code"], namespace)
    return namespace["run"](**payload["arguments"]) + payload["ending"]
"""


def prepare(request):
    ending = "!" if request.option(VOICE) == "loud" else ""
    payload = {"code": request.artifact.sources[0].text, "arguments": request.arguments, "ending": ending}
    return Job(Program("toy", {"toy": PROGRAM}), payload, f"Toy '{request.tool}'", timeout=30)


def to_portable(project, artifact, name, option):
    return [PortableTool(artifact.name, artifact.description, SCHEMA, artifact.sources[0].text)]


def from_portable(tool, output):
    if list(tool.schema["properties"]) != ["text"]:
        raise CannotKeep(tool.function_name, ["its parameters"], "a toy takes only `text`")
    text = f"{HEADER}{' '.join(tool.description.split())}\n{tool.code}"
    return Export({os.path.join(output, f"{tool.function_name}.toy"): text})


# All that a format must give.
BARE_TOY = Format("toy", "Toy", {"toy": Kind("toy")}, read, found_by="toys", code_suffixes=(".toy",))

TOY = BARE_TOY._replace(
    options=(VOICE,),
    check=lambda: CheckSupport([toy_without_run]),
    review=lambda: ReviewSupport({"python": HostNames(rows=(Row("toybox.fetch", NETWORK),))}),
    run=lambda: RunSupport(frozenset({"toy"}), prepare),
    convert=lambda: Converter(("toy",), to_portable, from_portable),
)
