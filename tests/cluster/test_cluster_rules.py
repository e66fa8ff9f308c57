import pytest
from helpers import check, codes, dry, finding

FLUX = "model=flux platform=cuda"
TWO = f"{FLUX} platform.nodes=2 parallel=usp4"
SMALL = "model=smollm2 platform=cuda"
R1 = "model=deepseek-r1 platform=cuda platform.nodes=2"
SLURM, PODS = "scheduler=slurm", "scheduler=kubernetes"


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("VLLM_API_KEY", raising=False)


@pytest.mark.parametrize(
    ("code", "severity", "shared", "bad", "good"),
    [
        ("tp-across-nodes", "warning", R1, "parallel.tp=16", "parallel.tp=8 parallel.pp=2"),
        ("rendezvous-open", "warning", "", TWO, FLUX),
        ("cluster-head", "error", f"{TWO} cluster.rank=1", "", "cluster.head=gpu01"),
        ("cluster-head", "error", TWO, "cluster.head=10.0.0.1:29500", "cluster.head=10.0.0.1"),
        ("cluster-rank", "error", f"{TWO} cluster.head=a", "cluster.rank=2", "cluster.rank=1"),
        ("cluster-rank", "error", f"{TWO} {SLURM}", "cluster.rank=0", ""),
        ("ray-unsupported", "error", "cluster.ray=true", TWO, f"{R1} parallel=tp8 parallel.pp=2"),
        ("ray-unsupported", "error", f"{R1} parallel=tp8 parallel.pp=2 {SLURM}", "cluster.ray=true", ""),
        ("scheduler-unused", "note", f"{FLUX} slurm.partition=a", "", SLURM),
        ("job-server-open", "warning", f"{SMALL} {SLURM}", "", "+env.VLLM_API_KEY=some-long-key"),
        ("job-unattended", "error", f"{SMALL} {PODS}", "workload=generate", "workload=serve"),
        ("job-unattended", "error", f"{SMALL} {SLURM} workload=bench", "slurm.detach=true", ""),
        ("slurm-option", "error", f"{FLUX} {SLURM}", "slurm.time=2h", "slurm.time=2-0:30"),
        ("slurm-option", "error", f"{FLUX} {SLURM}", "+slurm.options.output=x", "+slurm.options.qos=x"),
        ("slurm-option", "note", f"{FLUX} {SLURM}", "slurm.time=5400", "slurm.time=90"),
        ("node-markers", "note", "", TWO, FLUX),
        ("kubernetes-name", "error", f"{FLUX} {PODS}", "kubernetes.name=My_Run", "kubernetes.name=my-run"),
        ("kubernetes-name", "error", f"{FLUX} {PODS}", "kubernetes.shared_memory=8GB", ""),
        ("kubernetes-image", "warning", f"{FLUX} {PODS}", "", "kubernetes.image=example.test:5000/a/b:1"),
        ("kubernetes-storage", "warning", f"{FLUX} {PODS}", "", "kubernetes.claim=weights"),
        ("kubernetes-storage", "warning", f"{SMALL} {PODS} model.path=/data/m", "", "kubernetes.claim=c"),
    ],
)
def test_a_fault_and_its_good_neighbour(code, severity, shared, bad, good):
    judgement = dry(f"{shared} {bad}")
    assert code in codes(judgement, severity)
    neighbour = dry(f"{shared} {good}")
    assert code not in codes(neighbour, severity) and neighbour.verdict != "reject"
    if overrides := finding(judgement, code).overrides:
        assert code not in codes(dry([*f"{shared} {bad}".split(), *overrides]), severity)


def test_slurm_is_needed_only_for_a_real_run(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert codes(dry(f"{FLUX} {SLURM}", mode="run")) == {"slurm-absent"}
    assert not codes(dry(f"{FLUX} {SLURM}"))


def test_a_pasted_command_gets_no_cluster_warning():
    command = "vllm serve deepseek-ai/DeepSeek-R1 -tp 16 --nnodes 2 --node-rank 0 --master-addr 10.0.0.1"
    judgement = check(command, "platform=cuda platform.nodes=2 platform.devices=8")
    assert not {"tp-across-nodes", "rendezvous-open"} & codes(judgement, "warning")
    assert "tp-across-nodes" in codes(judgement, "note")
