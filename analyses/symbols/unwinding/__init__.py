"""Walks copied stacks by .eh_frame."""
