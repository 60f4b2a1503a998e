"""What the panes share and change: the position, the history, running queries and bookmarks."""
