"""Fuzzing of the parsers that toolsift has of its own."""
