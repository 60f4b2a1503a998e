"""The words that all layers share: records, states and the layouts of the tables."""
