"""What every layer needs: errors, limits, cancelling, times, names and statistics."""
