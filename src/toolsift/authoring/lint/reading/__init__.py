"""What a definition says: its language, the facts in its prose, and its parameters."""
