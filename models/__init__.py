"""Pure numerics: no files, network, clock or global seed."""
