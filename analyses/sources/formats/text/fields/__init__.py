"""An event's fields, from the forms in which they are printed."""
