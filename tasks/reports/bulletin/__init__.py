"""The bulletin: one self-contained page for each site, and an index of all sites."""
