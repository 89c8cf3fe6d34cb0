"""What Node and its package managers start or import in the checkout."""

import re
from collections.abc import Iterator, Sequence

from kilnfmt.formats.programs.commands.manifests import Manifests
from kilnfmt.formats.programs.commands.paths import Locator
from kilnfmt.formats.programs.commands.words import program_name, programs_in, values_after
from kilnfmt.formats.programs.files import CheckoutFiles, Script, Start
from kilnfmt.formats.programs.packages import NODE_MANIFEST
from kilnfmt.trees.base import join, parent

_RUNS_SCRIPTS = frozenset({"npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"})
_RUNS_PACKAGES = frozenset({"npx", "pnpx", "bunx", "dlx", "exec", "x"})
_RUNS_FILES = frozenset({"node", "tsx", "ts-node", "bun", "nodemon"})
_NAMES_WORKSPACE = frozenset({"-w", "--workspace", "workspace", "--filter", "-F"})
_ON_INSTALL = ("install", "prepare")
_ENDINGS = ("", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".json", ".node")
_IMPORT = re.compile(r"""\b(?:from|import|require)\s{0,99}(?:\(\s{0,99})?["'`]([^"'`\n]{1,1000})(?=["'`])""")
_PLAIN_START = re.compile(r"tsc|(?:node|tsx|ts-node|(?:npm|pnpm|yarn|bun) run) [\w.][\w./:-]*")
_PACKAGE = re.compile(r"((?:@[\w.-]+/)?[\w.-]+)(/.*)?")


class Node:
    def __init__(self, files: CheckoutFiles, locator: Locator, manifests: Manifests) -> None:
        self._files = files
        self._locator = locator
        self._manifests = manifests

    def started_by(self, words: Sequence[str], here: Sequence[str]) -> Iterator[Start]:
        """`words` are one simple command."""
        programs = programs_in(words)
        names = set(map(program_name, programs))
        if names & _RUNS_SCRIPTS or (names & _RUNS_FILES and "--run" in words):
            for folder in self._homes(words, here):
                yield from self._scripts(folder, _script_names(words))
        if names & _RUNS_FILES:
            for folder in self._locator.folders_named(_operand_of_node(words), here):
                yield from self._module(folder, ".")
        if names & _RUNS_PACKAGES and names != {"exec"}:
            yield from self._local_packages([programs[-1], *values_after({"-p", "--package"}, words)], here)

    def _local_packages(self, named: Sequence[str], here: Sequence[str]) -> Iterator[Start]:
        """What `npx FOLDER` runs. A word that is no path names a package of a registry."""
        paths = [word.removeprefix("file:") for word in named if re.search(r"^\.|[/\\]", word)]
        for folder in self._locator.folders_named(paths, here):
            yield from self._listed_under("bin", folder)
            yield from self._scripts(folder, _ON_INSTALL)

    def commands_called(self, name: str) -> Iterator[Start]:
        for folder in self._manifests.node_packages(name):
            yield from self._listed_under("bin", folder)

    def imported_by(self, text: str, folder: str) -> Iterator[Start]:
        for name in dict.fromkeys(_IMPORT.findall(text)):
            if name.startswith((".", "/", "file:")):
                yield from self._module(folder, name)
                continue
            for home, path in self._manifests.aliases_of(folder, name):
                yield from self._module(home, path)
            if package := _PACKAGE.fullmatch(name):
                for home in self._manifests.node_packages(package[1]):
                    yield from self._module(home, f".{package[2] or ''}")
                    yield from self._listed_under("exports", home)

    def _homes(self, words: Sequence[str], here: Sequence[str]) -> list[str]:
        """The folders of the packages whose scripts the command runs."""
        workspaces = values_after(_NAMES_WORKSPACE, words)
        named = [folder for name in workspaces for folder in self._manifests.node_packages(name)]
        named += self._locator.folders_named(workspaces, here)
        return named or self._locator.nearest_with([NODE_MANIFEST], here)

    def _scripts(self, folder: str, names: Sequence[str]) -> Iterator[Start]:
        manifest = join(folder, NODE_MANIFEST)
        scripts = self._manifests.node_scripts(folder)
        if self._manifests.is_broken(manifest):
            yield Start(manifest)  # Its scripts cannot be told apart, so all of it needs approval.
        for named in names:
            for name in (f"pre{named}", named, f"post{named}"):
                if name in scripts:
                    yield Start(manifest, (folder,), script=_as_script(name, scripts[name]))
        if "start" in names and "start" not in scripts:
            yield from self._files_called(folder, "./server.js")

    def _module(self, folder: str, name: str) -> Iterator[Start]:
        yield from self._files_called(folder, name)
        for path in self._locator.locate(folder, name):
            if self._files.is_folder(path):
                yield from self._listed_under("main", path)

    def _listed_under(self, key: str, folder: str) -> Iterator[Start]:
        for name in self._manifests.node_files(folder, key):
            yield from self._files_called(folder, f"./{name}")

    def _files_called(self, folder: str, name: str) -> Iterator[Start]:
        for spelling in _with_typescript_sources(name):
            for path in self._locator.locate(folder, spelling):
                if name not in (".", "./"):
                    yield from self._with_any_ending(path)
                yield from self._with_any_ending(join(path, "index"))

    def _with_any_ending(self, stem: str) -> Iterator[Start]:
        for ending in _ENDINGS:
            if self._files.is_file(file := stem + ending):
                yield Start(file, (parent(file),))


def _with_typescript_sources(name: str) -> list[str]:
    """TypeScript names a file by what it will be compiled to."""
    typescript = re.sub(r"\.([cm]?)js$", r".\1ts", name)
    return [name] if typescript == name else [name, typescript, f"{typescript}x"]


def _as_script(name: str, text: str) -> Script:
    """One that only starts a file or another script hides nothing from a review, as shell code may."""
    return Script(name, text, "text" if _PLAIN_START.fullmatch(text) else "shell")


def _operand_of_node(words: Sequence[str]) -> list[str]:
    """The first word after it that is no option, and the last, in case the first was an option's value."""
    start = next(index for index, word in enumerate(words) if program_name(word) in _RUNS_FILES)
    rest = words[start + 1 :]
    operands = [word for word in rest if not word.startswith("-")]
    if rest[:1] == operands[:1]:
        return operands[:1]
    return operands[:1] + operands[-1:]


def _script_names(words: Sequence[str]) -> list[str]:
    """Any word before `--` may be one. Those that the manifest lacks run nothing."""
    names = list(words[1 : words.index("--")] if "--" in words else words[1:])
    if not {"install", "i", "ci"}.isdisjoint(names):
        names += _ON_INSTALL
    return names
