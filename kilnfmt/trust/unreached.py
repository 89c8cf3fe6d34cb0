"""Code of the checkout that was approved, and that nothing imports or starts any more."""

from kilnfmt.core.model import CHECKOUT_CODE, Artifact
from kilnfmt.trust.digest import Version, version_digest
from kilnfmt.trust.store import Record


def is_left_as_approved(record: Record, remains: Artifact) -> bool:
    """Whether this is such code, and its file needs no alarm.

    Dropping an import leaves the module where it is. But an editable install goes on loading a module whose
    manifest a pull has taken away, so one that has changed as well must not drop out of sight.
    """
    if record.kind != CHECKOUT_CODE or record.id is None or remains.problems:
        return False
    if record.id != record.path:
        return True  # A script was taken out of its manifest, which holds other things too.
    text = remains.files[remains.path].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return version_digest(Version(record.kind, {"file": record.id}, {record.id: text})) in record.digests
