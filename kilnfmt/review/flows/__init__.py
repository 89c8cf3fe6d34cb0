"""What goes where: follow values through a tool's code, to the places where they leave it.

Python and JavaScript are rewritten as one small language (`program`), which `machine` evaluates on
sets of possible `values`. `library` stands in for what is not the tool's own, and `exits` takes notes.
"""
