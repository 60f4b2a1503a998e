"""The panes: what they build on, a folder for each tab, and the pages that have no tab."""
