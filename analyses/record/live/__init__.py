"""What the live view needs of the recorder: an overview of each look, and incidents that stay in memory."""
