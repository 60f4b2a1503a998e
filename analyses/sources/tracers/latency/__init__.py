"""The latency tracers say what was late, with few switches or none. This gives the records that their lines imply."""
