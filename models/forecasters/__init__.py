"""The forecasters, one file each. `registry` lists them."""
