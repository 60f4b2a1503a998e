"""A schema -> steps, and the decoder that runs them over a packet."""
