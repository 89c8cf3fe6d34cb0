"""Take turns with the model and the user until a draft is to be saved, or the user stops."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

from kilnfmt.core.decoding import decode_leniently, split_lines
from kilnfmt.core.wording import fenced
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model import layout
from kilnfmt.jobs.build.conversation import Conversation, Draft, add_message, save_conversation
from kilnfmt.jobs.build.drafts import try_draft
from kilnfmt.jobs.build.endpoint import Endpoint, Reply
from kilnfmt.jobs.build.trial import Trial, Workbench, report
from kilnfmt.jobs.build.user import BuildUser
from kilnfmt.trees.folder import FolderTree

_FIRST = "Write a tool, and its tests, for this job:\n\n"
_CUT_OFF = "Your reply was cut off. Send a shorter tool and fewer tests, with no explanation."
_NO_CODE = "Decide for yourself, and answer with two blocks of Python: the tool, then its tests."
_EDITED = "I have edited the draft. Keep my changes."

_LANGUAGES = ("python", "python3", "py", "")
# By the text, since a block that does not parse must still reach the check that says why.
_TESTS = re.compile(
    r"^(?:(?:async )?def test_?\w*\(|class Test|import tool\b|from tool import)", re.MULTILINE
)
_RUN = re.compile(r"^(?:async )?def run\(", re.MULTILINE)
_FUNCTION = re.compile(r"^(?:async def|def|class) ", re.MULTILINE)
_NAME = re.compile(r"^[#*> ]{0,6}name[*: `]{2,8}([a-z][a-z0-9_]{0,63})[`* ]*$", re.MULTILINE | re.IGNORECASE)


class Dialogue:
    """The conversation is saved after every step, so whatever ends this one, it can be resumed."""

    def __init__(
        self,
        conversation: Conversation,
        endpoint: Endpoint,
        instructions: str,
        bench: Workbench,
        user: BuildUser,
    ) -> None:
        self._conversation = conversation
        self._endpoint = endpoint
        self._instructions = instructions
        self._bench = bench
        self._user = user
        self.trial: Trial | None = None
        """That of the latest draft."""
        self._report = ""
        """Why that one has failed, until the model has been told."""

    def run(self, request: str, rounds: int) -> bool:
        """Whether `trial` is to be saved. Each of the user's requests may take `rounds` replies."""
        # A draft that was left failing may pass now, with a consent or a package that it lacked.
        if self._conversation.messages and not self._conversation.is_models_turn:
            self._try_draft()
        # Given a bare description, a small model does the job itself instead of writing a tool for it.
        self._ask_model(request if self._conversation.messages else _FIRST + request, rounds)
        while True:
            action, request = self._user.decides(self.trial)
            if action == "change":
                self._ask_model(request, rounds)
            elif action == "edit":
                self._edit()
            else:
                return action == "save" and self.trial is not None and self.trial.passed

    def _ask_model(self, request: str, rounds: int) -> None:
        conversation = self._conversation
        for number in range(1, rounds + 1):
            if not (request or self._report or conversation.is_models_turn):
                return
            draft = conversation.draft
            edits = []
            if draft.is_edited:
                edits = [_EDITED, fenced(draft.code, "python"), fenced(draft.tests, "python")]
                conversation.draft = draft.model_copy(update={"is_edited": False})
            self._tell_model(*edits, self._report, request)
            self._report = request = ""
            self._user.waits(number, rounds)
            self._handle_reply(self._endpoint.reply(self._instructions, conversation.messages))

    def _tell_model(self, *texts: str) -> None:
        for text in filter(None, texts):
            add_message(self._conversation, "user", self._endpoint.without_key(text))
        save_conversation(self._conversation)

    def _handle_reply(self, reply: Reply) -> None:
        conversation = self._conversation
        # Half a file may well parse and pass. It would also crowd the next reply out.
        add_message(conversation, "assistant", "(cut off)" if reply.is_cut_off else reply.text or "(empty)")
        if reply.is_cut_off:
            self._user.hears("The reply was cut off at a limit on its length.")
            self._tell_model(_CUT_OFF)
        elif draft := draft_in(conversation.messages[-1].content, conversation.draft):
            conversation.draft = draft
            self._try_draft()
        else:
            self._user.hears(f"The reply has no code:\n{reply.text[:2000]}")
            answer = self._user.answers(reply.text) if "?" in reply.text else None
            self._tell_model(answer or _NO_CODE)

    def _try_draft(self) -> None:
        conversation = self._conversation
        save_conversation(conversation)
        self.trial = try_draft(self._bench, conversation.draft, conversation.name, conversation.description)
        self._report = "" if self.trial.passed else report(self.trial)
        self._user.sees(self.trial)

    def _edit(self) -> None:
        draft = self._conversation.draft
        shown = self.trial or draft
        texts = {layout.TOOL_CODE: shown.code, layout.TOOL_TESTS: shown.tests}
        with TemporaryDirectory(prefix="kilnfmt-draft-") as folder:
            for name, text in texts.items():
                Path(folder, name).write_bytes(text.encode())
            try:
                self._user.edits([Path(folder, name) for name in texts])
                saved = [decode_leniently(name, FolderTree(folder).read(name)) for name in texts]
            except KilnfmtError as error:
                self._user.hears(f"The draft stays as it was: {error.message}")
                return
        code, tests = (self._endpoint.without_key(text).replace("\r\n", "\n") for text in saved)
        if [code, tests] != list(texts.values()):
            self._conversation.draft = Draft(code=code, tests=tests, name=draft.name, is_edited=True)
            self._try_draft()


def draft_in(reply: str, earlier: Draft) -> Draft | None:
    """None if it has no code. What it leaves out stays as it was, and of several versions the last counts."""
    reply = "\n".join(split_lines(reply))
    # Local servers pass on what a reasoning model has thought, with any code that it tried there.
    answer = reply.rpartition("</think>")[2] if reply.lstrip().startswith("<think>") else reply
    blocks = _python_blocks(answer)
    tests = _test_blocks(blocks)
    tools = _tool_blocks([block for block in blocks if block not in tests])
    if not (tools or tests):
        return None
    named = _NAME.search(answer)
    return Draft(
        code=tools[-1] if tools else earlier.code,
        tests=tests[-1] if tests else earlier.tests,
        name=named[1].lower() if named else earlier.name,
    )


def _python_blocks(markdown: str) -> list[str]:
    blocks = []
    for token in MarkdownIt("commonmark").disable("html_block").parse(markdown):
        language = re.split(r"[\s:]", token.info.strip().lower())[0]
        if token.type == "fence" and language in _LANGUAGES:
            blocks.append(token.content)
    return blocks


def _test_blocks(blocks: list[str]) -> list[str]:
    """One that only imports the tool is more likely a demo, and counts only if there is no other."""
    tests = [block for block in blocks if _TESTS.search(block) and not _RUN.search(block)]
    return [block for block in tests if _FUNCTION.search(block)] or tests


def _tool_blocks(blocks: list[str]) -> list[str]:
    """Those that define `run`, or else those that define anything."""
    defining = [block for block in blocks if _FUNCTION.search(block)]
    return [block for block in defining if _RUN.search(block)] or defining
