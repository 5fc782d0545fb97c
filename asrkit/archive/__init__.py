"""The HDF5 format, pipes, atomic writes and history. docs/archives.md describes the layout."""
