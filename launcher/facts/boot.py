"""What follows `python -c` where our code travels over an interpreter's input."""

# That folder, a home on an ssh host, may hold a random.py or an engine's checkout. The engine runs elsewhere.
WITHOUT_WORKING_FOLDER = "import sys;sys.path=list(filter(None,sys.path))"


def boot(field: str) -> str:
    """Runs a field of the JSON in the first line. It has no single quote, so any login shell passes it on."""
    read = "import json;sent=json.loads(sys.stdin.buffer.readline())"
    return f'{WITHOUT_WORKING_FOLDER};{read};exec(sent["{field}"])'
