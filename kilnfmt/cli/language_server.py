"""`lsp`: the protocol, on pygls.

A thread only reads messages. The main one handles all that have come before it checks anything, so text that
is already outdated is never checked, and no edit waits for a timer.
"""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

from lsprotocol import types as lsp
from pygls import io_, uris
from pygls.lsp.server import LanguageServer

from kilnfmt import __version__
from kilnfmt.core.decoding import line_and_column
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import AllowedCall
from kilnfmt.core.places import lines_of
from kilnfmt.core.project import Project
from kilnfmt.core.wording import fenced
from kilnfmt.jobs.editor.callees import callees_at, definitions, described
from kilnfmt.jobs.editor.quick_fixes import Fix, fixes_for
from kilnfmt.jobs.editor.workspace import NOT_APPROVED, Workspace, home_of
from kilnfmt.report.review import summary_of
from kilnfmt.report.terminal import visible, visible_lines

_POLL_SECONDS = 0.5
_POLL_PAUSE = 50  # Times as long as a look at the disk took, so that an idle server stays idle.
_MOST_FINDINGS_FIXED = 20  # For one request, which may span a whole file.
_SEVERITIES = {"error": lsp.DiagnosticSeverity.Error, "warning": lsp.DiagnosticSeverity.Warning}
_QUICK_FIX = lsp.CodeActionKind.QuickFix


def serve_editor() -> None:
    """Until the editor says `exit`, or goes away."""
    if not os.environ.get("KILNFMT_DEBUG"):
        logging.disable()  # pygls quotes the messages that it refuses, and those hold whole files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    # From here on, nothing that this process or a child prints or reads can touch the protocol.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _Server().run(incoming, outgoing)


class _File(NamedTuple):
    workspace: Workspace
    path: str


class _Server(LanguageServer):
    def __init__(self) -> None:
        # With whole texts: pygls would split lines at a form feed too, and so misplace a partial change.
        super().__init__("kilnfmt", __version__, lsp.TextDocumentSyncKind.Full)
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._workspaces: dict[tuple[str, bool], Workspace] = {}
        self._files: dict[str, _File] = {}
        """The open ones, by URI."""
        self._next_poll = 0.0
        self.feature(lsp.TEXT_DOCUMENT_DID_OPEN)(lambda params: self._place(params.text_document.uri))
        self.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)(lambda params: self._change(params.text_document.uri))
        self.feature(lsp.TEXT_DOCUMENT_DID_SAVE)(lambda params: self._place(params.text_document.uri))
        self.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(lambda params: self._close(params.text_document.uri))
        self.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)(lambda params: self._look_at_disk())
        self.feature(lsp.TEXT_DOCUMENT_HOVER)(lambda params: self._hover(params))
        self.feature(lsp.TEXT_DOCUMENT_DEFINITION)(lambda params: self._definition(params))
        self.feature(lsp.SHUTDOWN)(lambda params: self._end())  # Some editors kill it right after that.
        kinds = lsp.CodeActionOptions(code_action_kinds=[_QUICK_FIX])
        self.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, kinds)(lambda params: self._actions(params))

    def run(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self.protocol.set_writer(io_.StdoutWriter(outgoing))
        Thread(target=self._read_all, args=(incoming,), daemon=True).start()
        try:
            while (message := self._next_message()) is not None:
                self.protocol.handle_message(message)
        finally:
            self._end()

    def _read_all(self, incoming: BinaryIO) -> None:
        parse = self.protocol.structure_message
        queue: Any = SimpleNamespace(structure_message=parse, handle_message=self._inbox.put)
        with suppress(OSError):
            io_.run(Event(), incoming, queue)
        self._inbox.put(None)

    def _end(self) -> None:
        while self._workspaces:
            self._workspaces.popitem()[1].end()

    def _next_message(self) -> Any:
        while self._inbox.empty():
            self._publish()
            if (wait := self._next_poll - time.monotonic()) <= 0:
                self._look_at_disk()
                continue
            with suppress(Empty):
                return self._inbox.get(timeout=wait)
        return self._inbox.get()

    def _look_at_disk(self) -> None:
        start = time.process_time()
        for workspace in self._workspaces.values():
            workspace.look_at_disk()
        self._next_poll = time.monotonic() + max(_POLL_SECONDS, _POLL_PAUSE * (time.process_time() - start))

    def _place(self, uri: str) -> None:
        """Again at each save, since the file may only now have become a tool."""
        self._look_at_disk()
        path = uris.to_fs_path(uri)
        if not (path and (place := home_of(path))):
            return
        key = place.root, place.in_project
        if key not in self._workspaces:
            self._publish()
            for unused in [each for each, workspace in self._workspaces.items() if not workspace.texts]:
                self._workspaces.pop(unused).end()
            self._workspaces[key] = Workspace(place)
        file = _File(self._workspaces[key], place.scope)
        if self._files.get(uri, file) != file:
            self._close(uri)
        self._files[uri] = file
        self._change(uri)

    def _change(self, uri: str) -> None:
        if file := self._files.get(uri):
            file.workspace.edit(file.path, self.workspace.get_text_document(uri).source)

    def _close(self, uri: str) -> None:
        if (file := self._files.pop(uri, None)) and file not in self._files.values():
            file.workspace.close(file.path)
            self._send(uri, [], None)

    def _publish(self) -> None:
        for workspace in self._workspaces.values():
            for path, findings in workspace.changes().items():
                file = _File(workspace, path)
                uri, text = self._uri(file), workspace.text_of(path)
                if self._files.get(uri, file) == file:  # Or else a root within this one has its text.
                    self._send(uri, [self._diagnostic(text, each) for each in findings], self._version(file))

    def _send(self, uri: str, diagnostics: list[lsp.Diagnostic], version: int | None) -> None:
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics, version))

    def _uri(self, file: _File) -> str:
        """An open file keeps the editor's own spelling."""
        own = next((uri for uri, each in self._files.items() if each == file), None)
        return own or Path(file.workspace.root, file.path).as_uri()

    def _version(self, file: _File) -> int | None:
        return self.workspace.get_text_document(self._uri(file)).version

    def _position(self, text: str, line: int, column: int) -> lsp.Position:
        """From a line and a column that count characters, from 1."""
        lines = lines_of(text)
        index = min(line, len(lines)) - 1
        return lsp.Position(index, self.workspace.position_codec.client_num_units(lines[index][: column - 1]))

    def _diagnostic(self, text: str, finding: Finding) -> lsp.Diagnostic:
        # A finding's column leaves the byte order mark out.
        column = finding.column + (finding.line == 1 and text.startswith("\ufeff"))
        end = column + (finding.excerpt.width if finding.excerpt else len(text))
        lines = [finding.message, finding.label, finding.hint and f"help: {finding.hint}"]
        return lsp.Diagnostic(
            lsp.Range(self._position(text, finding.line, column), self._position(text, finding.line, end)),
            "\n".join(visible(line) for line in lines if line),
            lsp.DiagnosticSeverity.Hint if finding.rule == NOT_APPROVED else _SEVERITIES[finding.severity],
            code=finding.rule,
            source="kilnfmt",
        )

    def _callees(self, params: lsp.HoverParams) -> Iterator[tuple[Workspace, Project, AllowedCall]]:
        self._publish()
        if file := self._files.get(params.text_document.uri):
            workspace, path = file
            lines = lines_of(workspace.text_of(path))
            place = self.workspace.position_codec.position_from_client_units(lines, params.position)
            for project, artifact, _ in workspace.verdicts_on(path):
                for callee in callees_at(project, artifact, path, place.line + 1, place.character + 1):
                    yield workspace, project, callee

    def _hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        texts = [_markdown(project, callee) for _, project, callee in self._callees(params)]
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n\n".join(texts))) if texts else None

    def _definition(self, params: lsp.HoverParams) -> list[lsp.Location] | None:
        locations = []
        for workspace, project, callee in self._callees(params):
            for path, line in definitions(project, callee):
                start = lsp.Position(line - 1, 0)
                locations.append(lsp.Location(self._uri(_File(workspace, path)), lsp.Range(start, start)))
        return locations or None

    def _actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        self._look_at_disk()  # An edit to a file that is not open must fit what is there now.
        self._publish()
        file = self._files.get(params.text_document.uri)
        if file is None or _QUICK_FIX not in (params.context.only or [_QUICK_FIX]):
            return []
        workspace, path = file
        lines = range(params.range.start.line + 1, params.range.end.line + 2)
        found = [(v, f) for v in workspace.verdicts_on(path) for f in v.findings if f.path == path]
        offers: dict[Fix, list[lsp.Diagnostic]] = {}
        for verdict, finding in [(v, f) for v, f in found if f.line in lines][:_MOST_FINDINGS_FIXED]:
            for fix in fixes_for(verdict, finding):
                offers.setdefault(fix, []).append(self._diagnostic(workspace.text_of(path), finding))
        return [
            lsp.CodeAction(visible(fix.title), _QUICK_FIX, offers[fix], edit=edit)
            for fix in sorted(offers, key=lambda fix: fix.title.startswith("Silence"))
            if (edit := self._edit(_File(workspace, fix.path), fix.content.decode()))
        ]

    def _edit(self, file: _File, new: str) -> lsp.WorkspaceEdit | None:
        old = file.workspace.text_of(file.path)
        if old == new:
            return None
        start, end = _differing(old, new)
        first, last = (self._position(old, *line_and_column(old, offset)) for offset in (start, end))
        edits = [lsp.TextEdit(lsp.Range(first, last), new[start : end + len(new) - len(old)])]
        uri = self._uri(file)
        abilities = self.client_capabilities.workspace and self.client_capabilities.workspace.workspace_edit
        if not (abilities and abilities.document_changes):
            return lsp.WorkspaceEdit(changes={uri: edits})
        document = lsp.OptionalVersionedTextDocumentIdentifier(uri=uri, version=self._version(file))
        return lsp.WorkspaceEdit(document_changes=[lsp.TextDocumentEdit(document, edits)])


def _differing(old: str, new: str) -> tuple[int, int]:
    """The stretch of `old` outside which `new` is the same. No position lies within a CRLF."""
    start = len(_shared_start(old, new).removesuffix("\r"))
    tail = _shared_start(old[start:][::-1], new[start:][::-1])
    return start, len(old) - len(tail.removesuffix("\n"))


def _shared_start(one: str, other: str) -> str:
    return "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _markdown(project: Project, callee: AllowedCall) -> str:
    """All text from the project is in code blocks, where no editor makes a link or an image of it."""
    signature, text, item = described(project, callee)
    if item:
        text += f"\n\nReview{'' if item.approved else ' (not approved)'}: {visible(summary_of(item))}"
    call = fenced(visible(signature), "python")
    return f"{call}\n\n{fenced(visible_lines(text.strip()), 'text')}" if text else call
