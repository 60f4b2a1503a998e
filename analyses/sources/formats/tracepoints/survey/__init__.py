"""What is learnt of a file before it is decoded: its pieces, their lanes, its losses and its kernel."""
