"""The image server on two nodes, through a real sshd and a real Slurm on loopback, and in a container."""

import sys
from pathlib import Path

import httpx
import pytest
from engines.loopback_cluster import slurm_cluster
from engines.loopback_podman import loopback_podman
from engines.loopback_ssh import ssh_hosts

from launcher.runs.serving.pictures import EDIT


@pytest.fixture(params=["ssh", pytest.param("slurm", marks=pytest.mark.thorough)])
def two_nodes(request, cli):
    if request.param == "ssh":
        with ssh_hosts() as hosts:
            yield hosts.overrides()
    else:
        with slurm_cluster() as slurm:
            cli.env = slurm.env | {"XDG_STATE_HOME": cli.state.name}
            yield ("scheduler=slurm", "platform.nodes=2")


def test_an_edit_reaches_both_nodes(two_nodes, cli, checkpoints):
    model = (
        "model=flux-kontext",
        f"model.path={checkpoints / 'flux-kontext'}",
        f"engine.python={sys.executable}",
    )
    served = ("platform=cpu", "parallel=usp2", "workload=serve", "serve.name=edit", "image.steps=1")
    (run,) = cli.runs(*model, *served, *two_nodes, "--detach")
    key = Path(run["dir"], "api-key").read_text().strip()
    with httpx.Client(base_url=run["url"], timeout=240, trust_env=False) as http:
        assert http.get("/v1/models").status_code == 401
        http.headers["Authorization"] = f"Bearer {key}"
        assert http.post("/v1/images/generations", json={"prompt": "a", "size": "3x3"}).status_code == 400
        edited = http.post(EDIT.route, data={"prompt": "red", "size": "64x64"}, files=EDIT.files())
        assert edited.json()["data"][0]["b64_json"].startswith("iVBOR")  # a PNG
    cli("stop", "edit")
    assert cli.record()["status"] == "interrupted"


def test_a_load_test_in_a_container(cli, checkpoints):
    words = (
        "model=flux platform=cpu workload=bench bench.requests=2 image.height=64 image.width=64 image.steps=1"
    )
    with loopback_podman() as podman:
        cli.env |= podman.settings | {
            "XDG_CACHE_HOME": str(cli.folder / "cache"),
            "HF_HOME": str(cli.folder / "hf"),
        }
        (run,) = cli.runs(
            *words.split(), f"model.path={checkpoints / 'flux'}", *podman.overrides(sys.executable)
        )
    assert run["metrics"]["failed_requests"] == 0 < run["metrics"]["images_per_minute"]
