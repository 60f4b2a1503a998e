"""What the panes build on."""
