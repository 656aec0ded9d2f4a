"""What surfaces look like: shader scripts, images and light, and the programs that draw them."""
