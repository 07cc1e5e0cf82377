"""Run a paper's experiments, and publish their tables, figures and report."""
