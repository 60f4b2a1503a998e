"""Text that cannot be read as it is: what is wrong with it, and how it is mended or refused."""
