"""The engine's side of a judge: one JSON request a line on standard input, one JSON verdict a line out."""

import contextlib
import io
import json
import os
import sys
import traceback

# Engines print while they import, so the verdicts get standard output to themselves before that.
REPLIES = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
# The plan's own values would send the engine to look for the plan's hosts and network cards.
PINNED = ("VLLM_HOST_IP", "GLOO_SOCKET_IFNAME", "HF_HUB_OFFLINE", "VLLM_TARGET_DEVICE", "VLLM_USE_MODELSCOPE")


def engine_words(argv, *markers):
    """What follows the first marker (such as `serve`) in a whole command line; all of it if there is none."""
    start = next((i + 1 for i, word in enumerate(argv) if word in markers), 0)
    return argv[start:]


@contextlib.contextmanager
def surroundings(request):
    before = dict(os.environ)
    os.environ.update({name: value for name, value in request["env"].items() if name not in PINNED})
    try:
        with contextlib.chdir(request["folder"]):
            yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def verdict(judge, request):
    printed = io.StringIO()
    try:
        with surroundings(request), contextlib.redirect_stderr(printed):
            return {"accepted": True, "error": "", **judge(request)}
    except SystemExit:  # argparse prints its reason and exits.
        return {"accepted": False, "error": printed.getvalue().rpartition("error: ")[2].strip()}
    except Exception as error:
        trace = traceback.format_exc()
        return {"accepted": False, "error": f"{type(error).__name__}: {error}", "traceback": trace}


def describe(parser):
    """Every option of a real parser, for comparison with the generated flag tables."""
    return {
        option: {
            "dest": action.dest,
            "nargs": action.nargs,
            "choices": None if action.choices is None else [str(choice) for choice in action.choices],
            "type": getattr(action.type, "__name__", None),
        }
        for option, action in parser._option_string_actions.items()
    }


def answer_requests(judge, facts):
    for line in sys.stdin:
        request = json.loads(line)
        reply = facts() if request.get("facts") else verdict(judge, request)
        print(json.dumps(reply, default=str), file=REPLIES, flush=True)
