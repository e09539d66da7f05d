"""What every other package stands on: errors, JSON, files, masking and token counts."""
