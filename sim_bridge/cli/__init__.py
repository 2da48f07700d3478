"""The `cs-sim` command."""
