"""Follow each of a repository's tools into its other files, for a review."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property

from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.core.workers import in_parallel
from kilnfmt.formats.python import frameworks
from kilnfmt.formats.python.offered import as_offered, handlers_in, own_modules
from kilnfmt.formats.python.registrations import Tool
from kilnfmt.languages.library import DYNAMIC_CODE
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.linking import Program
from kilnfmt.review.facts import HOST
from kilnfmt.review.flows.from_modules import Modules, Supplies
from kilnfmt.review.flows.runs import Runs
from kilnfmt.review.languages.python_program import LinkedProgram
from kilnfmt.review.languages.python_runs import Coverage, Run, tidied
from kilnfmt.review.support import CodeUse, Offered

_SUPPLIES = Supplies(
    frameworks.SUPPLIED,
    ("deps", "context"),
    {"lifespan_context": "lifespan"},
    frameworks.PROVIDERS,
    frameworks.OPEN_WEBUI_SETTINGS,
)
_SECONDS_PER_TOOL = 0.05


class Repository:
    """Each answer is worked out when it is first asked for."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._files = {each.key: each for each in project.artifacts if not each.within}
        tools = filter(None, (each.parsed(Tool) for each in project.artifacts))
        self._tools_in = grouped((tool.code, tool) for tool in tools)
        self._calls: dict[str, Run] = {}
        self._runs: dict[str, Runs] = {}
        self._runs_among: dict[Hashable, Runs] = {}

    @cached_property
    def _program(self) -> Program:
        return next(filter(None, (file.parsed(Program) for file in self._files.values())))

    @cached_property
    def _linked(self) -> LinkedProgram:
        program = self._program
        modules = Modules(
            program, _SUPPLIES, self._offered_in, lambda code: own_modules(program, code.source)
        )
        return LinkedProgram(modules)

    def _offered_in(self, code: PythonCode) -> list[Offered]:
        return [*map(as_offered, self._tools_in.get(code, ())), *handlers_in(self._program, code)]

    def of_part(self, part: Artifact) -> list[CodeUse]:
        return tidied(self._run_of(part).uses, part.path)

    def follow(self, parts: Sequence[Artifact]) -> None:
        new = [part for part in parts if part.key not in self._calls]
        runs = in_parallel(self._run_of, new, _SECONDS_PER_TOOL * len(new), needs_fork=True)
        self._calls.update(zip((part.key for part in new), runs, strict=True))

    def _run_of(self, part: Artifact) -> Run:
        if part.key not in self._calls:
            assert part.within
            file = self._files[part.within.key]
            if tool := part.parsed(Tool):
                run = self._linked.call(as_offered(tool), self._runs_for(file))
            else:
                source = next(iter(file.sources), Source(file.name, file.path, ""))
                use = CodeUse(
                    DYNAMIC_CODE, part.within.first_line, 1, "code that does not parse", source=source
                )
                run = Run([use], ())
            self._calls[part.key] = run
        return self._calls[part.key]

    def of_files(self, files: Sequence[Artifact], parts: Sequence[Artifact]) -> Mapping[str, list[CodeUse]]:
        """Those are left out that are no Python, or do not parse."""
        modules = {file.key: code for file in files if (code := self._code_of(file))}
        self.follow(parts)
        runs: list[Run] = []
        found: dict[str, list[CodeUse]] = {}
        # Tests and examples come second, so that nothing of the other files is shown only among them.
        for is_aside in (False, True):
            group = {key: code for key, code in modules.items() if bool(self._files[key].aside) == is_aside}
            runs += [self._run_of(part) for part in parts if bool(part.aside) == is_aside]
            found |= self._of_group(group, runs)
        has_hosts = any(use.kind == HOST for run in runs for use in run.uses)
        once = self._each_once(found)
        return {key: tidied(once[key], self._files[key].path, has_hosts=has_hosts) for key in once}

    def _of_group(self, modules: Mapping[str, PythonCode], runs: list[Run]) -> dict[str, list[CodeUse]]:
        """Their own runs are added to `runs`."""
        found: dict[str, list[CodeUse]] = {key: [] for key in modules}
        for key, code in modules.items():
            for run in self._runs_of_file(self._files[key], code):
                runs.append(run)
                found[key] += run.uses
        coverage = Coverage(runs)
        return {key: found[key] + self._linked.unaccounted(code, coverage) for key, code in modules.items()}

    def _each_once(self, found: Mapping[str, list[CodeUse]]) -> dict[str, list[CodeUse]]:
        """Many files may call one function when they are imported. Its own file is the first to show that."""
        shown_by: dict[CodeUse, str] = {}
        for key, uses in found.items():
            for use in uses:
                is_at_home = use.source and use.source.path == self._files[key].path
                if is_at_home or use not in shown_by:
                    shown_by[use] = key
        return {key: [use for use in uses if shown_by[use] == key] for key, uses in found.items()}

    def _code_of(self, file: Artifact) -> PythonCode | None:
        if file.problems or [source.language for source in file.sources] != ["python"]:
            return None
        code = self._program.module(file.path)
        return None if code.fault or code.source.text != file.sources[0].text else code

    def _runs_of_file(self, file: Artifact, code: PythonCode) -> list[Run]:
        runs = self._runs_for(file)
        handlers = [self._linked.call(each, runs) for each in handlers_in(self._program, code)]
        return [self._linked.load(code, runs), *handlers]

    def _runs_for(self, file: Artifact) -> Runs:
        if file.key not in self._runs:
            together = self._project.loaded_with(file)
            texts = {s.path: s.text for each in together for s in each.sources if s.language == "python"}
            is_aside = bool(file.aside)
            files = frozenset(texts), is_aside
            if files not in self._runs_among:
                self._runs_among[files] = self._linked.runs_among(texts, is_brief=is_aside)
            self._runs[file.key] = self._runs_among[files]
        return self._runs[file.key]

    def lines_reached(self, part: Artifact) -> list[tuple[Source, Collection[int]]]:
        spans = grouped(self._run_of(part).spans)
        in_order = sorted(spans, key=lambda source: (source.path != part.path, source.path))
        return [(source, set().union(*spans[source])) for source in in_order]
