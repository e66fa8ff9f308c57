from saved_miniatures import checkpoints  # noqa: F401
