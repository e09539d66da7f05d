"""Text in, ranked tools out."""
