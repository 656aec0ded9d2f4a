"""What is drawn over a level to show its tree and its PVS. Needs a context, and no window."""
