"""Raw events, and the application's own."""
