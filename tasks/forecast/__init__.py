"""Stages from the aligned record to the issued forecast."""
