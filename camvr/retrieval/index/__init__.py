"""An index of a folder's pictures that can be updated and searched, and a cache of embeddings in the same store."""

from camvr.retrieval.index.building import IndexReport, build_index
from camvr.retrieval.index.cache import embed_pictures, require_pictures, store_vectors
from camvr.retrieval.index.image_index import Hit, ImageIndex
from camvr.retrieval.index.store import ImageEntry, Unreadable

__all__ = [
    "Hit",
    "ImageEntry",
    "ImageIndex",
    "IndexReport",
    "Unreadable",
    "build_index",
    "embed_pictures",
    "require_pictures",
    "store_vectors",
]
