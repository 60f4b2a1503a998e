"""What disturbs each CPU."""
