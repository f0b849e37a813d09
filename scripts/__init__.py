"""Tools for working on hpcctl."""
