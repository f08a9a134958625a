"""Picture files to Pictures and back. Importing this loads neither NumPy nor any codec."""

from pcaimage.files.atomic import write_bytes
from pcaimage.files.catalogue import check_holds, suffix_for
from pcaimage.files.mapping import map_pages
from pcaimage.files.reading import Document, count_pages, opened_document, read_pages, read_picture
from pcaimage.files.sidecars import companions, stored_bytes
from pcaimage.files.writing import page_writer, write_pages

__all__ = [
    "Document",
    "check_holds",
    "companions",
    "count_pages",
    "map_pages",
    "opened_document",
    "page_writer",
    "read_pages",
    "read_picture",
    "stored_bytes",
    "suffix_for",
    "write_bytes",
    "write_pages",
]
