"""The papers' experiments, as plans: the fits that they need, and what they make of them."""
