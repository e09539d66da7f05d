"""Words, sentences and languages, for every reader of prose."""
