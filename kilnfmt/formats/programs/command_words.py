# MOVED
# ruff: noqa
from kilnfmt.formats.programs.commands.words import CODE_FILE as CODE_FILE
from kilnfmt.formats.programs.commands.words import INTERPRETER as INTERPRETER
from kilnfmt.formats.programs.commands.words import SHELLS as SHELLS
from kilnfmt.formats.programs.commands.words import CHANGES_FOLDER as CHANGES_FOLDER
from kilnfmt.formats.programs.commands.words import NeededPath as NeededPath
from kilnfmt.formats.programs.commands.words import program_name as program_name
from kilnfmt.formats.programs.commands.words import simple_commands as simple_commands
from kilnfmt.formats.programs.commands.words import programs_in as programs_in
from kilnfmt.formats.programs.commands.words import values_after as values_after
from kilnfmt.formats.programs.commands.words import needed_paths as needed_paths
