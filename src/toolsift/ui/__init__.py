"""The live page of `toolsift ui`, which shows and steers the shared gateway."""
