"""Prompt files as people and spreadsheets save them."""

import re
from pathlib import Path

import pytest
from PIL import Image

from launcher import api
from launcher.facts.rows import json_lines, rows_of
from launcher.facts.rows.cells import Row
from launcher.facts.rows.files import read_rows

FOX, TRAM = Row("a fox, red", seed=7, guidance=3.5), Row('雨中的\n"电车"', width=1024)
FLUX = ("model=flux", "platform=cuda", "platform.device=h200")


@pytest.fixture
def write(tmp_path):
    def written(text, name="rows.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return written


def faults(path, *words, **options):
    """By row number."""
    run = api.plan(*(words or FLUX), prompt_file=path, **options)
    message = "".join(one.message for one in run.findings if one.code == "bad-rows")
    assert (run.verdict == "reject") == bool(message), run.findings
    found = {}
    for numbers, reason in re.findall(r"\n  rows? ([\d, ]+): (.*)", message):
        for number in map(int, numbers.split(",")):
            found[number] = found.get(number, "") + reason
    return found


@pytest.mark.parametrize(
    ("name", "text", "numbers"),
    [
        ("a.csv", 'prompt,seed,guidance,width\n"a fox, red",7,3.5,\n"雨中的\n""电车""",,,1024', [2, 3]),
        (
            "a.CSV",
            "\ufeffShots;;;;\r\n;;;;\r\n Prompt ;SEED;Guidance;Width;\r\na fox, red;7,0;3,5;;\r\n;;;;\r\n"
            '"雨中的\r\n""电车""";;;1.024;\r\n',
            [4, 6],
        ),
        (
            "a.csv",
            'sep=|\n|seed|prompt|guidance|width\n0|7.0|a fox, red|3.5\n1||"雨中的\n""电车"""||1,024',
            [2, 3],
        ),
        (
            "a.tsv",
            'prompt\tseed\tguidance\twidth\na fox, red\t7\t3.5\n"雨中的\n""电车"""\t\t\t1024\n',
            [2, 3],
        ),
        (
            "a.txt",
            'Shots\nPrompt\tseed\tguidance\twidth\na fox, red\t7\t3.5\n"雨中的\n""电车"""\t\t\t1024\n',
            [3, 4],
        ),
        (
            "a.jsonl",
            '\ufeff{"Prompt": "a fox, red", "seed": 7.0, "guidance": "3.5", "steps": null}\r\n\r\n'
            '{"prompt": "雨中的\\n\\"电车\\"", "width": 1024, "id": 4}',
            [1, 3],
        ),
    ],
)
def test_every_form_gives_the_same_rows_and_so_does_its_copy(write, name, text, numbers):
    expected = [(numbers[0], FOX, []), (numbers[1], TRAM, [])]
    assert list(read_rows(write(text, name), set())) == expected
    copy = b"".join(json_lines(one[:2] for one in expected)).decode()
    assert list(read_rows(write(copy, "copy.jsonl"), set())) == expected


def test_one_column_keeps_its_commas(write):
    rows = read_rows(write('prompt\na fox, red; small\n"a, b"\n'), set())
    assert [row.prompt for _, row, _ in rows] == ["a fox, red; small", "a, b"]


def test_all_bad_rows_are_named_at_once(write):
    rows = {
        "fine,1,,Fox": "",
        ",1,,": "no prompt",
        "a,1.23E+11,,": "lost digits",
        "a,1.000,,": "may be 1 or 1000",
        "a,1.5,,": "not a whole number",
        "a,-1,,": "not between",
        "a,,1001,": "16",
        "a,,,fOX.png": "like that of row 2",
        "a,,,0001": "like that of row 3",
        "a,,,../up": "names a folder",
        "a,,,b.jpg": "image.format is png",
        "a,1,,c,spilt": "past the last column",
        '"a"b,,,': "quotes do not pair",
        "#NAME?,,,": "a spreadsheet's error",
        "also fine,,512,狐 1": "",
    }
    found = faults(write("\n".join(["prompt,seed,width,name", *rows])))
    assert found.keys() == {number for number, words in enumerate(rows.values(), 2) if words}
    assert all(words in found[number] for number, words in enumerate(rows.values(), 2) if words)


def test_bad_json_lines(write):
    lines = ['{"prompt": "a"}', "{", "[1]", '{"prompt": "a", "sead": 1}', '{"prompt": "a", "seed": true}']
    found = faults(write("\n".join(lines), "a.jsonl"))
    assert list(found) == [2, 3, 4, 5] and "Name it seed" in found[4]


def test_a_near_miss_is_an_error_and_another_column_a_warning(write):
    assert "Name it guidance" in faults(write("prompt,CFG scale\na,3"))[1]
    assert "width and height" in faults(write("prompt,size\na,64x64"))[1]
    run = api.plan(*FLUX, prompt_file=write("prompt,notes,#id,seed,speed\na,b,c,1,2"))
    (finding,) = [one for one in run.findings if one.severity != "note"]
    assert finding.severity == "warning" and finding.message.endswith("no effect: notes, speed")


def test_media_are_found_from_the_file_and_checked(write, tmp_path):
    (tmp_path / "in").mkdir()
    Image.new("RGB", (64, 64)).save(tmp_path / "in/a.png")
    write("text", "in/b.png")
    path = write("prompt,media\na,in\\a.png\nb,in/a.png; in/b.png\nc,in/c.png\nd,\n")
    found = faults(path, "model=qwen-image-edit", *FLUX[1:])
    assert list(found) == [3, 4, 5] and "b.png is no picture" in found[3] and "not exist" in found[4]


def test_a_language_model_takes_no_size(write):
    found = faults(write("prompt,seed,width\na,1,\nb,,512"), "model=smollm2", *FLUX[1:])
    assert list(found) == [3] and "width has no effect" in found[3]


def test_the_estimate_is_for_the_largest_row(write):
    large = api.plan(*FLUX, "image.height=2048", "image.width=2048").memory.total_gib
    run = api.plan(*FLUX, prompt_file=write("prompt,height,width\na,,\nb,2048,2048\nc,512,512"))
    assert run.memory.total_gib == large > api.plan(*FLUX).memory.total_gib


@pytest.mark.parametrize(
    ("text", "encoding", "words"),
    [
        ("prompt\n狐狸", "gbk", "not UTF-8"),
        ("prompt\nfox", "utf-16-le", "not UTF-8"),
        ("promt,seed\na,1", "utf-8", "Rename 'promt'"),
        ("a fox\na tram", "utf-8", "no header row"),
        ("prompt,seed\n,\n", "utf-8", "holds no prompt"),
    ],
)
def test_a_file_of_no_use_is_named(write, text, encoding, words):
    with pytest.raises(api.UsageError, match=words):
        api.plan(*FLUX, prompt_file=write(text, encoding=encoding))


def test_a_header_makes_a_table_of_a_txt_and_a_prompt_about_prompts_does_not(write):
    table = api.plan(*FLUX, prompt_file=write("prompt\tseed\na fox\t7\n", "a.txt"))
    assert list(rows_of(table.spec)) == [(2, Row("a fox", seed=7))]
    plain = api.plan(*FLUX, prompt_file=write("a prompt, seed, height\nprompt, tidy\n", "b.txt"))
    assert len(plain.spec.prompts) == 2


def test_only_a_short_plain_file_is_listed_in_the_spec(write, monkeypatch):
    assert api.plan(*FLUX, prompt_file=write("a\n\nb\n", "a.txt")).spec.prompts == ("a", "b")
    run = api.plan(*FLUX, prompts=["typed"], prompt_file=(long := write("a fox\n" * 10_000, "b.txt")))
    assert run.spec.prompts == ("typed",) and "a fox" not in str(run.entry())
    assert Path(run.spec.prompt_file) == long and sum(1 for _ in rows_of(run.spec)) == 10_001
    monkeypatch.setattr("launcher.facts.rows.survey.MOST_ROWS", 10_000)
    with pytest.raises(api.UsageError, match="limit of 10,000"):
        api.plan(*FLUX, prompts=["typed"], prompt_file=long)


def test_a_pod_gets_its_rows_and_only_media_that_it_can_see(write, tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "b.png")
    words = ("model=flux-kontext", *FLUX[1:], "scheduler=kubernetes", "kubernetes.claim=c", "engine.image=i")
    found = faults(write("prompt,media\na,/data/a.png\nb,b.png"), *words)
    assert list(found) == [3] and "not in the pod" in found[3]
    plan = api.plan(*words, prompt_file=write("prompt,media\n狐狸,/data/a.png")).plan
    assert '{"prompt":"狐狸","media":["/data/a.png"]}' in plan.files["manifests.yaml"]
    long = write("prompt,media\n" + f"{'a' * 1000},/data/a.png\n" * 1100)
    assert "kubernetes-size" in [one.code for one in api.plan(*words, prompt_file=long).findings]
