"""Where a site's measurements come from."""
