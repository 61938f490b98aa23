"""Bytes in, values out."""
