"""Stages from readings to alert levels."""
