"""The Textual app: its state, its frame and its dialogs."""
