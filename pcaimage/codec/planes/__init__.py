"""The plane coder: local PCA of one integer plane, block by block. `docs/format.md` specifies it.

Decoding, in integers only: `syntax` reads each block through `rangecoder` with the odds of
`prior`; `context` and `transform` rebuild it. Encoding: `partition` splits each area, `choice`
picks a block's class, `trellis` its levels, `guidance` its share of the first plane and `copies`
its source; then `syntax` writes it.
"""
