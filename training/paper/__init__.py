"""Trains the two networks of `denoise --page` on pages that are drawn and damaged here."""
