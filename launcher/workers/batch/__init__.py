"""Work through the rows of a batch, and save what they give."""
