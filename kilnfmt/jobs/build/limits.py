"""Bounds on a conversation. docs/build.md lists them."""

ROUNDS = 5
"""Replies for one request of the user's, unless --rounds says otherwise."""
REQUEST_SECONDS = 300
# The SDK makes these after a rate limit, a timeout or a server's error, and waits as `Retry-After` says.
RETRIES = 4
# A draft's tests are few and small. One that waits for ever should not hold the user up for long.
TESTS_SECONDS = 60
MOST_TOOLS = 50
"""That the model is told of."""
