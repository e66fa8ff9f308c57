"""Put drawn launches to the reference and to the product. What the engine alone decides is kept on disk."""

import ast
import hashlib
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from deep_agreement_parts.draws import COUNT
from deep_agreement_parts.models import MODEL_TYPES
from launcher import api
from launcher.facts.devices import device_named

HERE = Path(__file__).resolve().parent
ENGINES = HERE.parent.parent / ".engines"
PYTHON = ENGINES / "vllm-0.35" / "bin" / "python"
OFFLINE = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}


def _digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def _code(script):
    return ast.dump(ast.parse((HERE / script).read_text()))


def _kept(store, *rests_on):
    """The file for an answer. Installing the engine again makes it another."""
    return store / f"{_digest((ENGINES / 'vllm-0.35' / 'installed').stat().st_mtime, *rests_on)}.json"


@contextmanager
def _engine(store, script, *arguments):
    env = os.environ | OFFLINE | {"VLLM_CACHE_ROOT": str(store / "vllm")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (store / "reference.log").open("a") as log,
        subprocess.Popen([PYTHON, HERE / script, *arguments], env=env, cwd=store, stderr=log, **pipes) as run,
    ):
        yield run


def _keep(file, process):
    if not (line := process.stdout.readline()):
        raise SystemExit(f"the engine died: see {file.with_name('reference.log')}")
    file.write_text(line)


def survey(store):
    file = _kept(store, _code("survey.py"), MODEL_TYPES)
    if not file.exists():
        with _engine(store, "survey.py", *MODEL_TYPES) as process:
            _keep(file, process)
    return json.loads(file.read_text())


def config_file(store, launch):
    file = store / _digest(launch.config) / "config.json"
    if not file.exists():
        file.parent.mkdir()
        file.write_text(json.dumps(launch.config))
    return file


def reference_answers(store, launches):
    """For launches on one kind of device."""
    source = _code("reference.py")
    files = {one.name: _kept(store, source, one.config, one.device, one.flags) for one in launches}
    if unanswered := [one for one in launches if not files[one.name].exists()]:
        (name,) = {one.device for one in launches}
        part = device_named("cuda", name)
        device = {"name": name, "capability": part.capability, "gib": part.memory_gib, "count": COUNT}
        with _engine(store, "reference.py", json.dumps(device)) as process:
            for launch in unanswered:
                words = [str(config_file(store, launch).parent), *launch.flags]
                print(json.dumps(words), file=process.stdin, flush=True)
                _keep(files[launch.name], process)
    return {name: json.loads(file.read_text()) for name, file in files.items()}


def product_answer(store, launch):
    machine = ["platform=cuda", f"platform.device={launch.device}", f"platform.devices={COUNT}"]
    words = ["vllm", "serve", "drawn/model", *launch.flags]
    return checked(words, *machine, f"engine.python={PYTHON}", model_config=config_file(store, launch))


def checked(words, *overrides, **options):
    """With the engine's refusal ignored, so that no time goes on a search for fixes."""
    try:
        (run,) = api.check(words, *overrides, deep=True, ignore=["engine-refused"], **options)
    except api.UsageError as error:
        return {"status": "unread", "message": str(error), "passed": [], "rules": []}
    check = run.engine_check
    is_unsure = check.status == "refused" and check.note  # it is then only a warning
    return check.document() | {
        "status": "inconclusive" if is_unsure else check.status,
        "bytes": next(iter(check.weights.values()), None),
        "rules": [
            one.code for one in run.findings if one.severity == "error" and one.code != "engine-refused"
        ],
    }
