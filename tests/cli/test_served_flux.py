"""A split FLUX behind the image routes, as its operator and its clients see it."""

import io
import json
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import pytest
from command_line import until
from PIL import Image

pytestmark = pytest.mark.slow
KEY = "a-key-for-the-tests"


def stock_picture(pipeline, seed):
    import torch

    generator = torch.Generator("cpu").manual_seed(seed)
    made = pipeline(f"fox {seed}", height=48, width=64, num_inference_steps=2, generator=generator)
    return np.asarray(made.images[0], dtype=int)


def served_picture(client, seed):
    reply = client.images.generate(prompt=f"fox {seed}", size="64x48", extra_body={"seed": seed})
    return np.asarray(Image.open(io.BytesIO(b64decode(reply.data[0].b64_json))), dtype=int)


def test_the_openai_client_gets_stock_pictures_from_a_split_flux(cli, checkpoints):
    from diffusers import FluxPipeline

    folder, cli.env["VLLM_API_KEY"] = checkpoints / "flux", KEY
    launch = (
        "model=flux platform=cpu parallel=usp2 workload=serve image.steps=2 serve.restarts=1 serve.name=fox"
    )
    (run,) = cli.runs(*launch.split(), f"model.path={folder}", "--detach")
    assert run["servers"] == [{"role": "server", "url": run["url"]}]
    client = openai.OpenAI(base_url=f"{run['url']}/v1", api_key=KEY, max_retries=0)
    assert [model.id for model in client.models.list()] == [str(folder)]
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="another").models.list()
    with pytest.raises(openai.BadRequestError, match="16"):
        client.images.generate(prompt="a fox", size="65x64")

    pipeline = FluxPipeline.from_pretrained(folder)
    stock = np.array([stock_picture(pipeline, seed) for seed in range(8)])
    with ThreadPoolExecutor(8) as threads:
        served = np.array(list(threads.map(served_picture, [client] * 8, range(8))))
    assert abs(served - stock).max() <= 2 < abs(stock[0] - stock[1]).max()

    cli.process_named("run_diffusers.py").kill()
    until(lambda: cli.record().get("crashes"))
    until(
        lambda: " made " in Path(run["dir"], "log.txt").read_text() and cli.runs("ps")[0]["state"] == "ready"
    )
    assert abs(served_picture(client, 3) - stock[3]).max() <= 2

    with ThreadPoolExecutor() as threads:
        made = Path(run["dir"], "log.txt").read_text().count(" made ")
        in_flight = threads.submit(
            client.images.generate, prompt="a fox", size="64x64", n=10, extra_body={"steps": 8}
        )
        until(lambda: Path(run["dir"], "log.txt").read_text().count(" made ") > made)
        cli("stop", "fox")
    assert len(in_flight.result().data) == 10
    assert not cli.engine_processes()
    assert cli.record()["status"] == "interrupted"
    assert KEY not in json.dumps(cli.record()) + cli("logs", "fox").stdout
