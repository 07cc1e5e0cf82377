"""All that touches bytes: the site file, the sources and the store."""
