# MOVED
# ruff: noqa
from kilnfmt.trust.signing.signatures import OTHER_FORMAT as OTHER_FORMAT
from kilnfmt.trust.signing.signatures import SignedFile as SignedFile
from kilnfmt.trust.signing.signatures import Ignored as Ignored
from kilnfmt.trust.signing.signatures import files_in as files_in
from kilnfmt.trust.signing.signatures import history_marks as history_marks
from kilnfmt.trust.signing.signatures import past_revocations as past_revocations
from kilnfmt.trust.signing.signatures import parsed as parsed
from kilnfmt.trust.signing.signatures import keys_behind as keys_behind
from kilnfmt.trust.signing.signatures import within_limits as within_limits
