"""Recovery of vectors over time."""

from cs_recovery.signals.recovery import METHODS, Recovered, SignalRecovery

__all__ = ["METHODS", "Recovered", "SignalRecovery"]
