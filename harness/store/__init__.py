"""Stored records, and the identities that name them."""
