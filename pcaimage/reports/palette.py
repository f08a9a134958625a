"""The colours of every figure and page."""

INK, MUTED, FAINT = "#1c2330", "#5a6472", "#d5d9df"
# Okabe and Ito's colours, which colour-blind readers can tell apart, with three more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#222222", "#7b4fbf", "#8c6d31", "#8a939e"),
)
MARKERS = "os^Dv"
