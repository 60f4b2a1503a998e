"""The IRQs tab."""
