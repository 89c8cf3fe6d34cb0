"""The code in a checkout that its tools and servers can run. It needs approval as they do.

following.py       the walk from each tool and server to all that it imports or starts
reader.py          makes an item of each file that is reached
python_imports.py  the modules that Python code can import
commands/          what a command line starts
packages.py        where the checkout keeps its packages
files.py           the checkout's files, as all of these look them up
"""

from kilnfmt.formats.programs.following import with_programs

__all__ = ["with_programs"]
