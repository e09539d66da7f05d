"""Metrics and paired tests."""
