"""An editor: pygls's own client, talking to a real `kilnfmt lsp`. Each call waits for its answer."""

import asyncio
import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

PATIENCE = 60


def path_of(uri):
    return Path(unquote(urlparse(uri).path))


class Editor:
    def __init__(self, capabilities=None, **initialize):
        self.texts = {}
        self.versions = {}
        self.publications = []
        self.messages = []
        self._loop = asyncio.new_event_loop()
        self._news = asyncio.Event()
        self.client = LanguageClient("editor", "1")
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._receive(params))
        self.client.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))
        self._run(self.client.start_io(sys.executable, "-m", "kilnfmt", "lsp", cwd=os.sep))
        self.process = self.client._server
        params = lsp.InitializeParams(capabilities or lsp.ClientCapabilities(), **initialize)
        self.encoding = self._run(self.client.initialize_async(params)).capabilities.position_encoding
        self.client.initialized(lsp.InitializedParams())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.quit()
        self._run(self.client.stop())
        self._loop.close()
        assert self.messages == []

    def quit(self):
        self._run(self.client.shutdown_async(None))
        self.client.exit(None)
        return self.exit_status()

    def exit_status(self):
        return self._run(self.process.wait())

    def open(self, path, text=None):
        self.texts[path] = path.read_bytes().decode() if text is None else text
        self.versions[path] = 1
        item = lsp.TextDocumentItem(path.as_uri(), "", 1, self.texts[path])
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))

    def change(self, path, text):
        self.texts[path] = text
        self.versions[path] += 1
        document = lsp.VersionedTextDocumentIdentifier(self.versions[path], path.as_uri())
        changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))

    def save(self, path):
        path.write_bytes(self.texts[path].encode())
        self.client.text_document_did_save(lsp.DidSaveTextDocumentParams(self._id(path)))

    def close(self, path):
        del self.texts[path], self.versions[path]
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(self._id(path)))

    def published(self, path):
        """The diagnostics for the latest text of an open file, as soon as they come."""
        self.until(lambda: (last := self._last(path)) and last.version == self.versions[path])
        return self._last(path).diagnostics

    def settled(self):
        """The server publishes all that is due before it answers a request."""
        document = lsp.TextDocumentIdentifier("untitled:nothing")
        self._run(self.client.text_document_hover_async(lsp.HoverParams(document, lsp.Position(0, 0))))

    def shown(self, path):
        self.settled()
        return self.known(path)

    def known(self, path):
        last = self._last(path)
        return {each.code: each for each in last.diagnostics} if last else {}

    def until(self, is_reached):
        """Wait without sending anything."""

        async def wait():
            while not is_reached():
                self._news.clear()
                await self._news.wait()

        self._run(wait())

    def hover(self, path, word):
        params = lsp.HoverParams(self._id(path), self.position(path, word))
        answer = self._run(self.client.text_document_hover_async(params))
        return answer and answer.contents.value

    def definition(self, path, word):
        params = lsp.DefinitionParams(self._id(path), self.position(path, word))
        places = self._run(self.client.text_document_definition_async(params))
        return [(path_of(place.uri), place.range.start.line) for place in places or ()]

    def actions(self, path, rule):
        diagnostic = self.shown(path)[rule]
        params = lsp.CodeActionParams(self._id(path), diagnostic.range, lsp.CodeActionContext([diagnostic]))
        return {each.title: each for each in self._run(self.client.text_document_code_action_async(params))}

    def apply(self, action):
        """A file that is not open is opened, and nothing is saved."""
        changes = {each.text_document.uri: each.edits for each in action.edit.document_changes or ()}
        for uri, [edit] in (changes or action.edit.changes).items():
            path = path_of(uri)
            if path not in self.texts:
                self.open(path)
            text = self.texts[path]
            start, end = (self._offset(text, place) for place in (edit.range.start, edit.range.end))
            self.change(path, text[:start] + edit.new_text + text[end:])

    def marked(self, path, diagnostic):
        text = self.texts[path]
        return text[self._offset(text, diagnostic.range.start) : self._offset(text, diagnostic.range.end)]

    def position(self, path, word):
        *above, line = re.split(r"\r\n?|\n", self.texts[path][: self.texts[path].rindex(word)])
        codec, size = self._units()
        return lsp.Position(len(above), len(line.encode(codec)) // size)

    def _offset(self, text, position):
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
        codec, size = self._units()
        before = lines[position.line].rstrip("\r\n").encode(codec)[: position.character * size]
        return len("".join(lines[: position.line])) + len(before.decode(codec))

    def _units(self):
        return {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[self.encoding]

    def _id(self, path):
        return lsp.TextDocumentIdentifier(path.as_uri())

    def _last(self, path):
        return next((each for each in reversed(self.publications) if path_of(each.uri) == path), None)

    def _receive(self, params):
        self.publications.append(params)
        self._news.set()

    def _run(self, work):
        return self._loop.run_until_complete(asyncio.wait_for(work, PATIENCE))
