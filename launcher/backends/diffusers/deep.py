"""What --deep asks of our diffusers worker, and what may mend a launch that it refuses."""

from msgspec.structs import replace

from launcher.backends.diffusers import WORKER
from launcher.backends.shared.deep import question_for
from launcher.backends.shared.deep_pipeline import with_pipeline_files
from launcher.backends.shared.pipeline_rules import ATTENTION, NATIVE
from launcher.backends.shared.torchrun import JOB_FILE, job_of, job_text
from launcher.core.engine_check import EngineCheck, Question
from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.tables import WORKERS
from launcher.recipes.pictures import class_of
from launcher.rules.base import divisors

PLAIN_JOB_FILE = "plain.json"


def question(launch: Launch) -> Question:
    # No picture is made, so the points of a sweep over requests share one answer.
    job = job_of(launch)
    job.update({"requests": [], "rehearse": False, "pipeline": class_of(launch.spec)})
    plain = job.copy()
    plain.update({"parallel": {}, "offload": "none", "args": {}, "quantization": None, "vae_tiling": False})
    plain.update({"loras": [], "transformer": None, "transformer_2": None})
    files = {JOB_FILE: job_text(job), PLAIN_JOB_FILE: job_text(plain)}
    # The weights are named too, so that a change to their files makes a stored answer stale.
    added = filter(None, (job["transformer"], job["transformer_2"], *(one["source"] for one in job["loras"])))
    words, plain_words = ((str(WORKERS / WORKER), name, str(job["model"])) for name in files)
    asked = question_for(
        launch, "diffusers_engine", (*words, *map(str, added)), plain_words, launch.spec.env, files
    )
    attention = {ATTENTION: name} if (name := launch.variable(ATTENTION)) else {}
    return with_pipeline_files(replace(asked, env=asked.env | attention), launch)


def remedies(launch: Launch, check: EngineCheck) -> list[Changes]:
    options = [NATIVE] * (launch.variable(ATTENTION) not in (None, "native"))
    options += [
        {f"engine.args.{name}": None} for name in launch.args if name.replace("-", "_") in check.message
    ]
    for axis, degree in launch.parallel.used.items():
        options += [{f"parallel.{axis}": n} for n in divisors(degree, degree) if n < degree][:2]
    engine = launch.spec.engine
    options += [{"engine.vae_tiling": False}] * engine.vae_tiling
    return options + [{"engine.offload": "none"}] * (engine.offload != "none")
