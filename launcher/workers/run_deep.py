"""Answer deep checks: each line of standard input gets a line of JSON in reply.

A line is a list: the question, and then some that will follow, which are started on other cores meanwhile.
The engine is imported once, under a pretended device. Each question is then tried in a fork of this process.
"""

from __future__ import annotations

import gc
import json
import os
import select
import shutil
import signal
import sys
import threading
import traceback
from importlib import import_module

from deep import blame, guesses, sealed
from deep.trial import Examiner, Question
from deep.verdict import answer, begin


def end_with_the_launcher(scratch: str) -> None:
    """Its end of standard input closes however it dies. Every fork is in our process group."""
    hangup = select.poll()
    hangup.register(0, select.POLLHUP)
    hangup.poll()
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def main(scratch: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # engines print
    threading.Thread(target=end_with_the_launcher, args=(scratch,), daemon=True).start()
    examiner: Examiner | None = None
    gc.disable()  # it takes a fifth of the import's time
    for line in sys.stdin:
        question, *upcoming = (Question(**fields) for fields in json.loads(line))
        if examiner is None:
            sealed.seal(scratch, question.env)
            guesses.watch()
            try:
                examiner = import_module(f"deep.{question.examiner}")
                examiner.prepare(question)
            except Exception as error:
                traceback.print_exc()
                why = f"the engine could not be imported without a device: {blame.failure_of(error)}"
                print(json.dumps({"status": "inconclusive", "note": why}), file=answers, flush=True)
                for _ in sys.stdin:  # under another launch's variables, a new worker may fare better
                    print("null", file=answers, flush=True)
                return
        elif sealed.import_read_others_than(question.env):
            print("null", file=answers, flush=True)  # the launcher starts another worker
            continue
        else:
            for one in (question, *upcoming):
                if not sealed.import_read_others_than(one.env):
                    begin(examiner, one)
        print(json.dumps(answer(examiner, question)), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
