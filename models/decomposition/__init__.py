"""Ways to split displacement into a trend, a periodic part and a random part."""
