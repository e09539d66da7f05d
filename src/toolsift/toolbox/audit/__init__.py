"""The record of searches, calls and decisions."""
