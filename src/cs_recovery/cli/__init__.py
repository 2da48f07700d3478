"""The `cs-recovery` command."""
