"""What the recorder does for user stacks: it copies them, and saves their names."""
