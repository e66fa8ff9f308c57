"""Sweeps, with the stand-in worker."""

import csv
import json
import signal
from itertools import combinations
from pathlib import Path

import pytest
from command_line import until

from launcher import api
from launcher.runs import records

FLUX = ("-m", "model=flux", "platform=cpu", "platform.memory_gib=999")


@pytest.fixture
def journal(cli):
    path = cli.folder / "journal"
    cli.env["JOURNAL"] = str(path)
    return lambda kind: [line.split()[1:] for line in path.read_text().splitlines() if line.startswith(kind)]


def sweep_folder(cli):
    (folder,) = (cli.folder / "runs").iterdir()
    return folder


def table(cli):
    with (sweep_folder(cli) / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_points_share_an_engine_and_refused_ones_are_left_out(cli, stand_in, journal):
    runs = cli.runs(*FLUX, stand_in, "image.seed=1,2", "parallel.ulysses=1,2,5")
    assert [run["status"] for run in runs] == ["succeeded", "succeeded", "refused"] * 2
    assert len(journal("load")) == 2 and len(journal("request")) == 4
    assert all(Path(run["dir"], "log.txt").is_file() for run in runs if run["dir"])
    rows = table(cli)
    assert [row["parallel.ulysses"] for row in rows] == list("221155")
    assert "model" not in rows[0] and rows[-1]["remark"] == "ulysses-heads"


def test_a_fast_wrong_layout_is_exposed(cli, stand_in):
    cli(*FLUX, stand_in, "parallel=single,usp2,ring2", "+env.FAULT=wrong-ring")
    rows = table(cli)
    assert [row["parallel"] for row in rows] == ["usp2", "single", "ring2"]
    assert float(rows[0]["distance"]) == 0 and "differs from point 0" in rows[2]["remark"]


def test_one_failed_point_does_not_end_the_sweep(cli, stand_in, journal):
    runs = cli.runs(*FLUX, stand_in, "image.seed=1,2,3", "+env.FAULT=crash", "+env.FAULT_SEED=2", status=1)
    assert [run["status"] for run in runs] == ["succeeded", "failed", "succeeded"]
    assert "this seed is cursed" in table(cli)[-1]["remark"]


def test_a_fault_while_loading_is_met_once(cli, stand_in, journal):
    runs = cli.runs(*FLUX, stand_in, "image.seed=1,2,3", "+env.FAULT=load", status=1)
    assert [run["status"] for run in runs] == ["failed"] * 3 and len(journal("load")) == 1


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_rerun_does_only_what_is_left(cli, stand_in, journal, blow):
    cli.env["FAULT_SEED"] = "2"
    launcher = cli.start(*FLUX, stand_in, "parallel=single,usp2", "image.seed=1,2,3")
    cli.wait_for("point 0 succeeded")
    assert "still running" in cli("rerun", sweep_folder(cli), status=2).stderr
    launcher.send_signal(blow)
    launcher.wait()
    until(lambda: not cli.engine_processes())
    del cli.env["FAULT_SEED"]
    assert cli.runs("runs")[0]["status"] == "interrupted"
    assert [run["status"] for run in cli.runs("rerun", sweep_folder(cli))] == ["succeeded"] * 6
    cli("rerun", sweep_folder(cli))
    assert sorted(journal("request")) == [[ulysses, seed] for ulysses in "12" for seed in "123"]
    assert len(table(cli)) == 6


def test_a_full_disk_loses_no_finished_point(cli, stand_in, journal, monkeypatch):
    def write_until_full(path, text, write=records.write_atomically):
        if '"status": "succeeded"' in text and path.parent.name != "0000":
            raise OSError(28, "No space left on device")
        write(path, text)

    monkeypatch.setattr(records, "write_atomically", write_until_full)
    swept = api.sweep(*FLUX[1:], stand_in, "image.seed=1,2", output=cli.folder / "runs")
    assert [run.status for run in swept.runs] == ["succeeded", "failed"]
    assert [run["status"] for run in cli.runs("rerun", sweep_folder(cli))] == ["succeeded"] * 2
    assert not (cli.folder / "journal").exists()  # its picture was saved, so no engine starts


def test_side_by_side_uses_disjoint_devices(cli, stand_in, journal):
    cards = ("platform=cuda", "platform.device=H200", "platform.devices=4", "--ignore", "hardware-absent")
    words = ("parallel=usp2,ring2,usp4,single", "sweep.side_by_side=true", "+env.SECONDS_EACH=3")
    cli(*FLUX, *cards, stand_in, *words)
    began, ended = (sorted(journal(kind)) for kind in ("load", "end"))
    spans = [(set(a[0].split(",")), float(a[1]), float(b[1])) for a, b in zip(began, ended, strict=True)]
    together = [(a[0], b[0]) for a, b in combinations(spans, 2) if a[1] < b[2] and b[1] < a[2]]
    assert together and all(one.isdisjoint(other) for one, other in together)
    assert all("side by side" in row["remark"] for row in table(cli))


def test_prompts_stay_text_in_the_page_and_the_csv(cli, stand_in):
    prompt = '=HYPERLINK("x") <script>alert(1)</script> 狐'
    cli(*FLUX, stand_in, "image.seed=1,2", "--prompt", prompt)
    page = (sweep_folder(cli) / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert (
        page.count("data:image/jpeg") == 2 and "<svg" in page and "http" not in page.replace("http-equiv", "")
    )
    assert table(cli)[0]["prompt"] == f"'{prompt}"
    assert json.loads((sweep_folder(cli) / "results.json").read_text())["runs"][0]["spec"]["prompts"] == [
        prompt
    ]


def test_a_bench_sweep_shares_its_server_and_ranks_by_throughput(cli, stand_in):
    words = ("-m", "model=smollm2", "platform=cpu", stand_in, "bench.concurrency=1,4")
    assert "workload=bench" in cli(*words, status=2).stderr
    runs = cli.runs(*words, "workload=bench")
    assert Path(runs[1]["dir"], "log.txt").samefile(Path(runs[0]["dir"], "log.txt"))
    assert [row["bench.concurrency"] for row in table(cli)] == ["4", "1"]
