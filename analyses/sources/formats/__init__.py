"""From bytes to events, and finding and unpacking the files that hold them."""
