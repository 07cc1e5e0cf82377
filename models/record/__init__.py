"""From readings and drivers to what was known at each origin."""
