"""Outcome tools, proposed from linked ids, the audit log or a model, and tried live."""
