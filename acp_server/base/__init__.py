"""The bottom layer: what every other one may use, and which knows none of them."""
