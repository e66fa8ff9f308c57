"""What `miniatures` builds its pipelines from."""
