"""Cleans a scanned document: white paper, no specks, and everything that was put there kept."""
