"""Recovery of vectors over time."""

from cs_recovery.signals.model import SignalModel
from cs_recovery.signals.recovery import METHODS, Recovered, SignalRecovery

__all__ = ["METHODS", "Recovered", "SignalModel", "SignalRecovery"]
