"""Put questions to the installed engine: its worker process, and the answers that are kept."""
