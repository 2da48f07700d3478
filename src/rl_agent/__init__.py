"""Runs trained policies without their training framework."""

from rl_agent.loading import load_policy
from rl_agent.policy import Actor, Policy

__all__ = ["Actor", "Policy", "load_policy"]
