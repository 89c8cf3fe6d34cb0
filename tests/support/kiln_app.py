"""A teammate who has only Kiln's app: kiln-ai for the project, and libgit2 to sync it as the app does."""

import socket
import subprocess
from contextlib import contextmanager, suppress
from threading import Thread

import pygit2

from tests.support.oracle import kiln_call, kiln_project


@contextmanager
def git_daemon(folder):
    """Gives the URL of `folder` on loopback. Pushing to a path, libgit2 would run none of its hooks."""
    command = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack", f"--base-path={folder}"]

    def answer():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    subprocess.run([*command, "--log-destination=none"], stdin=client, stdout=client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=answer, daemon=True).start()
        try:
            yield f"git://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)


class _Refusals(pygit2.RemoteCallbacks):
    def push_update_reference(self, refname, message):
        if message:
            raise pygit2.GitError(message)


class KilnApp:
    def __init__(self, url, root):
        self.root = root
        self.repository = pygit2.clone_repository(url, str(root))
        self._origin = self.repository.remotes["origin"]

    def sync(self):
        """Fetch, and move forward to what is there. Gives the project."""
        self._origin.fetch()
        head = self.repository.head
        latest = self.repository.references[f"refs/remotes/origin/{head.shorthand}"].target
        assert self.repository.ahead_behind(head.target, latest)[0] == 0
        head.set_target(latest)
        self.repository.checkout_head(strategy=pygit2.enums.CheckoutStrategy.FORCE)
        return kiln_project(self.root)

    def save(self, *models):
        """Commit and push at once, try again if refused, and then roll back. Gives whether it was saved."""
        head = self.repository.head
        for model in models:
            model.save_to_file()
        index = self.repository.index
        index.add_all()
        index.write()
        author = pygit2.Signature("Kiln AI for analyst", "kiln@example.invalid")
        self.repository.create_commit(head.name, author, author, "Save", index.write_tree(), [head.target])
        for _ in range(2):
            with suppress(pygit2.GitError):
                self._origin.push([head.name], callbacks=_Refusals())
                return True
        self.repository.reset(head.target, pygit2.enums.ResetMode.HARD)
        return False

    def answers(self, **arguments):
        """What each code tool returns after a sync. Archived ones count, since they run when called."""
        return sorted(kiln_call(self.root, tool.id, arguments).output for tool in self.sync().code_tools())
