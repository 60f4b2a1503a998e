"""One module for each pane, and the two classes that they build on."""
