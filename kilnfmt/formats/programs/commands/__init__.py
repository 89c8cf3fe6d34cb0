"""What a command line starts in the checkout. This is loaded only for a project that starts something.

launchers.py        all that a command may start, also through uv, make and their like
node.py             the same for Node and its package managers, and what JavaScript imports
server_programs.py  the files that a command names outright, on which digests depend
manifests.py        the scripts that pyproject.toml and package.json define
paths.py            what a word means as a path, also one written for another clone
words.py            a command line's words, and how they are found in code
"""
