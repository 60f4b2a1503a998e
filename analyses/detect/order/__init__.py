"""The ranked list: which candidates get explained within a budget, and how they join into incidents."""
