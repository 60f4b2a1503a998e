"""Reports as text, JSON and CSV. Nothing here imports Textual or plotext."""
