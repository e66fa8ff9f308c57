"""Keep a pipeline up behind OpenAI's image routes. Rank 0 speaks HTTP, and all ranks make the pictures."""
