"""Recovery of camera and depth frames that lost pixels."""

from cs_recovery.images.methods import METHODS
from cs_recovery.images.recovery import ImageRecovery, RecoveredImage

__all__ = ["METHODS", "ImageRecovery", "RecoveredImage"]
