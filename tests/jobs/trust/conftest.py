from tests.trust.conftest import lead, other, signed

__all__ = ["lead", "other", "signed"]
