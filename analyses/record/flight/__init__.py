"""The flight recorder, `lttui record --when`: it holds the latest seconds, and saves those around a stall."""
