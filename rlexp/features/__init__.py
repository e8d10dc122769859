"""Feature maps, and the approximator that is linear in them."""
