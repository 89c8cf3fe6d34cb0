# MOVED
# ruff: noqa
from kilnfmt.trust.baselines import Predecessor as Predecessor
from kilnfmt.trust.baselines import Gone as Gone
from kilnfmt.trust.baselines import likeness as likeness
from kilnfmt.trust.baselines import predecessor_of as predecessor_of
from kilnfmt.trust.baselines import by_family as by_family
