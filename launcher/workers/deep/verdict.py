"""From trials to an answer. A failure is a refusal only if control launches clear the pretence."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from deep import absent
from deep.blame import Failure
from deep.staging import staged, stand_in
from deep.trial import Examiner, Question, Trial, in_fork

_controls: dict[str, Trial] = {}


def answer(examiner: Examiner, question: Question, before_each: Callable[[], None]) -> dict[str, Any]:
    def tried(one: Question, lacking: str = "") -> Trial:
        def examine(trial: Trial) -> None:
            if lacking:
                absent.stand_in()
                trial.left_out.append(f"the kernels of {lacking}: it is not installed, and a launch needs it")
            examiner.examine(staged(one, scratch), trial)

        before_each()
        scratch = Path(tempfile.mkdtemp())
        trial = in_fork(examine)
        shutil.rmtree(scratch, ignore_errors=True)
        if not lacking and (lacking := absent.blamed_for(trial.failure)):
            second = tried(one, lacking)
            if second.failure and not (second.failure.deliberate or second.failure.doubt):
                second.failure = replace(second.failure, doubt=f"{lacking} is absent, which may be the cause")
            return second
        if trial.failure:
            said = trial.failure.message.replace(str(stand_in(one, scratch)), one.model)
            trial.failure = replace(trial.failure, message=said)
        return trial

    def control(one: Question) -> Trial:
        key = json.dumps(vars(one), sort_keys=True)
        if key not in _controls:
            _controls[key] = tried(one)
        return _controls[key]

    trial = tried(question)
    found = {
        "passed": trial.passed,
        "left_out": trial.left_out,
        "weights": trial.weights,
        "drafts": trial.drafts,
        "parts": trial.parts,
        "reads": [path for path in sys.path if path],
    }
    if (failure := trial.failure) is None:
        return found | {"status": "passed"}
    found |= {"message": failure.message, "where": failure.where, "reads": [*found["reads"], failure.file]}
    plain = replace(question, words=question.plain_words, env={})
    doubt = failure.doubt or _doubt(
        failure,
        trial,
        question,
        lambda: control(plain),
        lambda: control(examiner.control(question)),
    )
    if "hub" in doubt or not failure.where:  # it may go better next time
        found["reads"] = []
    return found | ({"status": "inconclusive", "note": doubt} if doubt else {"status": "refused"})


def _doubt(
    failure: Failure, trial: Trial, question: Question, plain: Callable[[], Trial], small: Callable[[], Trial]
) -> str:
    """`plain` launches the same model with no other flag, and `small` a model that always works."""
    # With the model's whole folder at hand, no absent file can be what would have given the key.
    is_the_configs = failure.lacks_a_key and question.has_weights
    if not ((failure.deliberate or is_the_configs) and question.shape_is_sure):
        # Without the model's files, a plain launch may stop in the same step, but after this one did.
        elsewhere = (other := plain().failure) is not None and other.where != failure.where
        is_its_own = failure.deliberate and elsewhere and plain().passed == trial.passed
        if not (_gets_further(plain(), trial) or is_its_own):
            cause = (
                "the model's own files are not at hand" if failure.deliberate else "it may be the pretence"
            )
            return f"a plain launch of the model fails here too, and {cause}"
        return ""
    if not _gets_further(small(), trial):
        return f"a small model that always works fails here too: {small().failure}"
    return ""


def _gets_further(control: Trial, trial: Trial) -> bool:
    return control.failure is None or len(control.passed) > len(trial.passed)
