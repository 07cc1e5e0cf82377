"""Monitoring tables, as users have them."""
