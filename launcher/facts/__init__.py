"""What is true of the machine, the model and the engines."""
