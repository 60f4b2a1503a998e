"""The Requests tab."""
