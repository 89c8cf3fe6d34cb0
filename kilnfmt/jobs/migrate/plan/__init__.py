"""Work out what `migrate` or `update` would write. Nothing is written here.

`planner.make_plan` serves both commands, and goes through the other modules in this order:

1. `copies` gives each incoming item its id and its folder;
2. `merging` combines it with what the destination has there;
3. `renames` mends the callers of a tool whose function name changes;
4. `notes` says what needs a person's attention;
5. `preview` adds the diff, and the capabilities that the code gains.
"""
