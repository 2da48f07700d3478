"""Runs trained policies without their training framework."""

from rl_agent.loading import load_policy
from rl_agent.policy import Policy

__all__ = ["Policy", "load_policy"]
