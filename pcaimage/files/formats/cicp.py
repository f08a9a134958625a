"""The numbered colour spaces of HEIC and AVIF, kept as PNG's cICP chunk."""

_SRGB_PRIMARIES = (1, 2)  # 2 is "unspecified"
_SRGB_LIKE_CURVES = (1, 2, 6, 13)


def chunks(primaries: int, transfer: int) -> tuple[tuple[str, bytes], ...]:
    """No chunk for what every viewer assumes anyway. Decoded samples are full-range RGB."""
    if primaries in _SRGB_PRIMARIES and transfer in _SRGB_LIKE_CURVES:
        return ()
    return (("cICP", bytes([primaries, transfer, 0, 1])),)
