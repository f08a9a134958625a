"""Removes what is no random grain: salt and pepper, specks, stripes and screens."""
