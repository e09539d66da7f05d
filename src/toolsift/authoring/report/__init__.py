"""Findings and scores, written out for people and for programs."""
