"""What happens around git: hooks, the alarm, pull, watch and the merge driver."""
