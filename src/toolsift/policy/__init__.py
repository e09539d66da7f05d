"""Risk and rules in, a decision out."""

from toolsift.policy.decide import Decision, Policy
from toolsift.policy.risk import suggest_risk

__all__ = ["Decision", "Policy", "suggest_risk"]
