"""Check, approve, review and migrate AI-agent tools that are kept in Git.

The public names are listed in ``__init__.pyi``, and make up ``__all__``. Every submodule is internal.
Git hooks import this package many times a day, so nothing is loaded until it is asked for.
"""

__version__ = "0.1.0"

_modules_by_name: dict[str, str] = {}


def _public_names() -> dict[str, str]:
    """Each public name, with the module that defines it."""
    global _modules_by_name
    if not _modules_by_name:
        # `from kilnfmt import limits` comes here too, and hooks cannot afford to import `ast`.
        with open(f"{__path__[0]}/__init__.pyi", encoding="utf-8") as stub:
            imports = [line.split() for line in stub if line.startswith("from ")]
        _modules_by_name = {name: module for _from, module, _import, name, *_ in imports}
    return _modules_by_name


def __getattr__(name: str) -> object:
    if name == "__all__":
        return sorted(_public_names())
    if name not in _public_names():
        raise AttributeError(f"module 'kilnfmt' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_public_names()[name]), name)


def __dir__() -> list[str]:
    return [*_public_names(), "__version__"]
