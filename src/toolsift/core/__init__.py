"""The steps behind the toolbox's four verbs."""
