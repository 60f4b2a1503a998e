"""Whether a delay mattered, and the order in which delays are listed."""
