"""The running kilnfmt as a wheel, for an installer that cannot reach where it came from."""

import base64
import io
import zipfile
from collections.abc import Iterator
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path

import kilnfmt
from kilnfmt.jobs.hooks.scripts import shipped_folder

WHEEL_NAME = f"kilnfmt-{kilnfmt.__version__}-py3-none-any.whl"
_INFO = f"kilnfmt-{kilnfmt.__version__}.dist-info"
_TAGS = b"Wheel-Version: 1.0\nGenerator: kilnfmt\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_wheel() -> bytes:
    """Its entries carry no date, so the same kilnfmt always gives the same bytes."""
    files = dict(_files_in(Path(kilnfmt.__file__).parent, "kilnfmt"))
    files.update(_files_in(shipped_folder(), "kilnfmt/hooks"))
    files = dict(sorted(files.items()))
    installed = distribution("kilnfmt")
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files[f"{_INFO}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{_INFO}/WHEEL"] = _TAGS
    record = "".join(f"{name},sha256={_hash(data)},{len(data)}\n" for name, data in files.items())
    files[f"{_INFO}/RECORD"] = f"{record}{_INFO}/RECORD,,\n".encode()
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _files_in(folder: Path, prefix: str) -> Iterator[tuple[str, bytes]]:
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
            yield "/".join((prefix, *parts)), path.read_bytes()


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(sha256(data).digest()).decode().rstrip("=")
