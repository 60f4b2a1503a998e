"""The Triage tab: incidents, and the application's spans."""
