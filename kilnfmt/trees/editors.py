"""The files that editors leave beside the one that is open. Git hooks load this, so it imports nothing."""

LOCK_PREFIX = ".#"

_BACKUP_ENDINGS = ("~", ".py.bak", ".py.orig", ".py.save", "___jb_tmp___", "___jb_old___")
_SWAP_ENDINGS = (".kate-swp", *(f".sw{letter}" for letter in "klmnopx"))


def is_lock_text(text: str) -> bool:
    """Whether it reads USER@HOST.PID or USER@HOST.PID:BOOT_TIME, which is where Emacs's lock links lead.

    With no slash in it, such a link that dangles here cannot lead to a file outside its folder elsewhere.
    """
    owner, _, process = text.rpartition(".")
    if "@" not in owner or "/" in text or "\\" in text:
        return False
    return process.replace(":", "", 1).isdecimal()


def is_backup(name: str) -> bool:
    """Whether an editor gives this name to a backup, an autosave or a swap file. No host loads one."""
    if name.endswith(_BACKUP_ENDINGS):
        return True
    if name.startswith(("#", ".~lock.")) and name.endswith("#"):
        return True
    return name.startswith(".") and name.endswith(_SWAP_ENDINGS)
