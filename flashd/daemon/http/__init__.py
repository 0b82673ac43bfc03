"""The daemon's HTTP servers."""
