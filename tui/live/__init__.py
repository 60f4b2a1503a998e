"""The live view: the first screen, and freezing it into the explorer."""
