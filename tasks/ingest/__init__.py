"""Stages from a site's sources to its aligned record."""
