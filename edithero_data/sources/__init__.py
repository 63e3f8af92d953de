"""Where datasets come from: the official release and the starter set."""
