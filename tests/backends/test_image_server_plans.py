"""The diffusers backend as a server: its plans, and how the launcher proves it ready."""

import base64
import io
import json
import zipfile
from types import SimpleNamespace

import pytest
import yaml
from helpers import codes, dry, finding, plan_of

from launcher.core.spec import RunSpec
from launcher.runs.serving.client import Busy, Refused, RequestFailed
from launcher.runs.serving.pictures import answered_probe
from launcher.schedulers.dispatch import plan_launch

FLUX = "model=flux-schnell backend=diffusers platform=cuda parallel=usp2"
SERVED = f"{FLUX} workload=serve"


def job_of(overrides):
    return json.loads(plan_of(dry(overrides)).files["job.json"])


def test_a_server_has_the_settings_of_a_batch():
    settings = "image.height=512 image.width=768 image.seed=3 image.count=2 image.format=webp"
    batch, served = job_of(f"{FLUX} {settings}"), job_of(f"{SERVED} {settings} serve.queue=3")
    batch["requests"][0]["prompts"] = []
    assert served | {"serve": None} == batch
    assert (served["serve"]["queue"], served["serve"]["fixed_seed"]) == (3, True)
    assert not job_of(SERVED)["serve"]["fixed_seed"]
    assert job_of(f"{FLUX} workload=bench bench.concurrency=200")["serve"]["queue"] == 200


def test_the_largest_size_follows_the_memory():
    sizes = [job_of(f"{SERVED} platform.memory_gib={gib}")["serve"]["most_pixels"] for gib in (40, 50, 500)]
    assert 1024**2 <= sizes[0] < sizes[1] < sizes[2] == 4096**2


def test_only_node_0_listens_and_a_scheduler_gives_it_an_address_and_a_key():
    launch = dry(f"{SERVED} platform.nodes=2 platform.devices=1 scheduler=slurm serve.port=8123").launch
    head, other = plan_launch(launch).processes
    assert head.argv[-3:] == ("--host=@HEAD@", "--port=8123", "job.json")
    assert other.argv[-2].endswith("run_diffusers.py")
    assert "VLLM_API_KEY" in head.env


def test_a_pod_gets_the_worker_and_a_service():
    text = plan_launch(dry(f"{SERVED} scheduler=kubernetes").launch).files["manifests.yaml"]
    objects = {one["kind"]: one for one in yaml.load_all(text, yaml.CSafeLoader)}
    assert objects.keys() == {"ConfigMap", "Deployment", "Service"}
    assert {"run_diffusers.py", "job.json"} <= objects["ConfigMap"]["data"].keys()
    archive = io.BytesIO(base64.b64decode(objects["ConfigMap"]["data"]["workers.zip.base64"]))
    assert "image_server/routes.py" in zipfile.ZipFile(archive).namelist()
    assert "--host=0.0.0.0" in objects["ConfigMap"]["data"]["nodes.json"]


def test_replicas_are_dp_and_a_batch_has_no_queue():
    assert "parallel.dp=2" in finding(dry(f"{SERVED} serve.replicas=2"), "routing-unsupported").overrides
    assert codes(dry(f"{FLUX} serve.queue=4")) == {"queue-unused"}


def client_that(answer):
    return SimpleNamespace(spec=RunSpec(), first_picture=lambda body, files, timeout: answer(body, files))


def test_the_canary_finds_the_smallest_request_that_a_pipeline_takes():
    def edits_at_its_own_size(body, files):
        if not files:
            raise Refused("it needs a picture")
        if "size" in body:
            raise RequestFailed("too small")

    probe = answered_probe(client_that(edits_at_its_own_size))
    assert (probe.route, probe.limits) == ("/v1/images/edits", {"n": 1})
    assert answered_probe(client_that(lambda body, files: b"")).limits["size"] == "128x128"


@pytest.mark.parametrize("problem", [RequestFailed("it holds NaN"), Busy("the queue is full")])
def test_the_canary_reports_what_matters(problem):
    def answer(body, files):
        raise Refused("it takes no picture") if files else problem

    with pytest.raises(type(problem), match=str(problem)):
        answered_probe(client_that(answer))
