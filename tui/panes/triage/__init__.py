"""The Triage tab: incidents, spans, periodic threads and comparisons."""
