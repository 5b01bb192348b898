"""The exit codes of every subcommand."""

FINE, WARNING, FAILURE, OWN_ERROR = range(4)
