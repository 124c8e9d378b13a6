"""A simulated Adyen merchant account."""
