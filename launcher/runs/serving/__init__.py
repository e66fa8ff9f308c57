"""Talk to a server: prove that it is ready, and notice when it has hung."""
