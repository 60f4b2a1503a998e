"""Text that holds events in another layout, or inside another kind of file."""
