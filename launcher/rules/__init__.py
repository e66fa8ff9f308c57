"""What a rule is, and the rules that hold for any engine. An engine's own are in its backend."""
