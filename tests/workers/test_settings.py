"""What the plan says reaches the picture, on the real pipelines."""

import pytest
from helpers import dry, plan_of

from launcher.core.tables import table

pytestmark = pytest.mark.slow
SMALL = "platform=cpu image.height=32 image.width=32 image.steps=2"


@pytest.fixture
def generate_image(tmp_path):
    import pipelines
    from job_file import read_job
    from weights.loading import load_pipeline

    def picture(words):
        (tmp_path / "job.json").write_text(plan_of(dry(f"{SMALL} {words}")).files["job.json"])
        job = read_job(tmp_path / "job.json")
        pixels = pipelines.generate(load_pipeline(job), job, job.requests[0].row("a fox"), lambda *_: None)
        return pixels.tobytes()

    return picture


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("qwen-image", ["image.guidance=1", "image.guidance=4", "image.guidance=8"]),
        ("flux", ["", "+engine.args.negative_prompt=blur", "+engine.args.true_cfg_scale=4"]),
    ],
)
def test_each_setting_gives_another_picture(generate_image, checkpoints, family, settings):
    pictures = {generate_image(f"model={family} model.path={checkpoints / family} {one}") for one in settings}
    assert len(pictures) == len(settings)


def test_a_folder_that_holds_only_a_variant_loads(generate_image, tmp_path):
    import miniatures

    pipeline = miniatures.build("flux", heads=2)
    pipeline.save_pretrained(tmp_path / "plain")
    pipeline.save_pretrained(tmp_path / "variant", variant="fp16")
    assert generate_image(f"model=flux model.path={tmp_path}/variant") == generate_image(
        f"model=flux model.path={tmp_path}/plain"
    )


def test_the_worker_refuses_a_kernel_that_would_not_exchange_tokens():
    import run_diffusers
    from diffusers import attention_backend
    from job_file import Degrees, Job, WorkerError

    job = Job("flux", "miniature", "cpu", "float32", Degrees(ring=2), [])
    with attention_backend("_native_math"), pytest.raises(WorkerError, match="_native_math cannot exchange"):
        run_diffusers.run(job)


def test_the_table_of_attention_backends_is_that_of_diffusers():
    from diffusers.models.attention_dispatch import AttentionBackendName, _AttentionBackendRegistry

    kernels = table("diffusers/attention")
    assert set(kernels) == {name.value for name in AttentionBackendName}
    for name in (name for name, facts in kernels.items() if facts):
        can_split = _AttentionBackendRegistry._is_context_parallel_available(AttentionBackendName(name))
        assert ("splits" in kernels[name]) == can_split, name
