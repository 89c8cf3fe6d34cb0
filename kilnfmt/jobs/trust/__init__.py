"""`status`, `trust`, signing, and the gate in CI."""
