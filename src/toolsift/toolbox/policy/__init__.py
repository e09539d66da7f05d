"""Risk and rules in, a decision out."""

from toolsift.toolbox.policy.decide import Decision, Policy
from toolsift.toolbox.policy.risk import suggest_risk

__all__ = ["Decision", "Policy", "suggest_risk"]
