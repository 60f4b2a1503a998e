"""Call stacks, added up."""
