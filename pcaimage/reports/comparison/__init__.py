"""Sweeps over k, shown as a figure or as an interactive page."""
