"""Two pictures side by side: whether one is a copy of the other, and which is the better."""
