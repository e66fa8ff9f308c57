"""The shell reader on scripts as people write them."""

import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launcher.core.command import UNKNOWN
from launcher.core.errors import UsageError
from launcher.pasted.shell import read_argv, read_script


def launches(text, folder=Path("/nowhere")):
    return [command for command in read_script(text, folder) if command.argv[0] == "vllm"]


def launch(text, folder=Path("/nowhere")):
    (command,) = launches(text, folder)
    return command


# Real bash is the judge of these: `vllm` is a function that prints its arguments.
AS_BASH = [
    "vllm a\\\nb --x\\\n  --y \\\n  z # note",
    'A=1; B="x  $A"; vllm $B "$B" ${B}y \'$B\' \\$B "" a#b "a $ b" "\\n\\""',
    'E=; vllm $E "$E" ${E:-a b} "${E:-a b}" ${E-x} ${E:+y} "${E:+y}" ${E:=set} $E ${E:+--k "$E z"}',
    """unset J; vllm "${J:-{\\"a\\": 1\\}}" ${J:-'{"b": 2}'} "${J:-"c d"}" "${J:-it}'s" """.replace(
        "\\}}", "}}"
    ),
    'A=(x "y z" # why\n --k); A+=(w); vllm "${A[@]}" ${A[@]} "${A[*]}" ${#A[@]} "${A[1]}" $A "p${A[@]}q"',
    'A=(); vllm "${A[@]}" ${A[@]+"${A[@]}"} end',
    "N=8; T=2; vllm $((N / T)) $(( (N + 1) * $T % 5 )) $((-7 / 2)) $((2**10)) $((N > T))",
    "M=org/Name-7B.v1; vllm ${M##*/} ${M%.*} ${M%%-*} ${M#org/} ${M//-/_} ${M,,} ${#M}",
    "vllm $'a\\tb\\x41\\'\\u4e2d' 中文 '引号\"' a=2,b=1 [1,2] == x",
    'vllm --x={"a":1,"b":2} d{0..2} \'{a,b}\' {"a":1}',
    "vllm a 2>/dev/null b </dev/null c",
    "A=1; A=2 vllm $A; A+=3; vllm $A",
    'for t in 1 "2 3"; do for p in $(seq 2); do vllm "$t" $p; done; done',
    "for t in 1 2 3 4; do [ $t = 2 ] && continue; vllm $t; if ((t >= 3)); then break; fi; done",
    'f() { local m=$1; shift; vllm "$m" "$@" $#; }; m=out; f a "b c" d; vllm $m',
    'X=b; if [ "$X" = a ]; then T=1; elif [[ $X == b* && -n $X ]]; then T=2; else T=3; fi; vllm $T',
    "X=b; case $X in a) T=1;; c|b) T=2;; *) T=3;; esac; vllm $T",
    'T=1; (T=2); true | T=3; [ -z "$T" ] && T=4; [ $T -gt 0 ] || T=5; vllm $T',
    """C="vllm a --j '{\\"k\\": 1}'"; eval "$C"; C="vllm b"; $C""",
    'J=$(cat <<EOF\n{"a": 1}\nEOF\n); vllm "$J" `echo x`',
    "vllm a `# why` \\\n b",
    "vllm a; exit 0; vllm b",
    "vllm a \\\n\nvllm b \\\n",
    "A=x; export B=y; bash -c 'vllm $B \"$1\"' _ one",
]


@pytest.mark.parametrize("script", AS_BASH)
def test_words_are_those_that_bash_gives(script):
    printer = "vllm() { printf '%s\\0' vllm \"$@\"; printf '\\1'; }; export -f vllm\n"
    env = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
    printed = subprocess.run(["bash", "-c", printer + script], capture_output=True, env=env, check=True)
    expected = [tuple(call.split("\0")[:-1]) for call in printed.stdout.decode().split("\1")[:-1]]
    assert [command.argv for command in launches(script)] == expected


def test_only_exported_variables_reach_a_command(monkeypatch):
    monkeypatch.setenv("OURS", "1")
    script = "A=1\nexport B=2 C=3 D=$OURS\nunset C\nE=5; export E\nset -a\nF=6\nset +a\nG=7 H=$G vllm serve"
    assert launch(script).env == {"B": "2", "D": UNKNOWN, "E": "5", "F": "6", "G": "7", "H": "7"}


@pytest.mark.parametrize(
    ("script", "note"),
    [
        ("vllm $TP", "$TP is not set"),
        ('vllm "$@"', "$@ is not set"),
        ("T=$(nvidia-smi -L | wc -l)\nvllm $T", "line 1 uses the output"),
        ("T=1\nif nvidia-smi; then T=2; fi\nvllm $T", "$T depends on a condition"),
        ("T=1; command -v x && T=2; vllm $T", "$T depends on a condition"),
        ("T=1; while x; do vllm $T; T=$((T*2)); done", "$T gets its value"),
        ("T=1; ((T++)); vllm $T", "$T gets its value"),
        ("T=1; read -r T; vllm $T", "$T gets its value"),
        ("for ((i=0; i<2; i++)); do vllm $i; done", "$i"),
        ("for m in /models/*; do vllm $m; done", "$m gets its value"),
        ("declare -A T=([a]=1); vllm ${T[a]}", "by index"),
        ("vllm $((1/0))", "calculation"),
        ("vllm <your-model>", "placeholder"),
        ("serve() { vllm $1; }", "$1 is not set"),
    ],
)
def test_what_only_running_would_tell_is_unknown_and_noted(script, note):
    command = launch(script)
    assert command.argv == ("vllm", UNKNOWN)
    assert any(note in text for text in command.notes), command.notes


def test_defaults_are_used_and_noted():
    command = launch('TP=${TP:-4}\nUNUSED=$(date)\nvllm "${1:-m}" $TP')
    assert command.argv == ("vllm", "m", "4")
    assert [note.split()[0] for note in command.notes] == ["$1", "$TP"]


def test_a_default_that_decides_a_branch_is_noted():
    command = launch('A=(); [[ -n "${Q:-}" ]] && A+=(-q "$Q"); vllm "${A[@]}"')
    assert (command.argv, command.notes[0].split()[0]) == (("vllm",), "$Q")


def test_notes_hold_no_values():
    command = launch(
        'export A=${A:-hunter2} B=$(login hunter2)\nsource hunter2\nvllm "${C/hunter2/x}"\n--k hunter2'
    )
    assert len(command.notes) >= 4
    assert "hunter2" not in " ".join(command.notes)


def test_every_open_branch_is_read_with_its_own_values():
    script = 'if [ "$RANK" = 0 ]; then R=0; vllm $R\nelse\n  R=1; vllm $R --headless\nfi'
    assert [(c.argv[1:], c.line) for c in launches(script)] == [(("0",), 1), (("1", "--headless"), 3)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffvllm serve \\\r\n  m\r\n",
        "$ export A=1\n$ vllm serve \\\n> m\n",
        "(env) root@box:/srv# vllm serve m",
        "```bash\nvllm serve m\n```\n",
        "#!/bin/bash\n#SBATCH -N 1\n\nset -euo pipefail\n# 启动\nvllm serve m > log 2>&1 &\nwait",
        "source env/bin/activate && cd x || exit 1; vllm serve m 2>&1 | tee log",
        "ID=$(vllm serve m)",
        " && ".join(["true"] * 500 + ["vllm serve m"]),
    ],
)
def test_decoration_changes_nothing(text):
    command = launch(text)
    assert (command.argv, command.notes, command.files) == (("vllm", "serve", "m"), (), {})


@pytest.mark.parametrize("text", ["vllm serve \\ \n m", "vllm serve \\  # why\n m", "vllm serve\u00a0m"])
def test_slips_from_copying_are_mended_and_noted(text):
    command = launch(text)
    assert command.argv == ("vllm", "serve", "m")
    assert "line 1" in command.notes[0]


def test_a_lost_backslash_is_noted():
    command = launch("vllm serve m \\\n  --a 1\n  --b 2")
    assert command.argv[-1] == "1"
    assert "line 3 begins with a flag" in command.notes[0]


@pytest.mark.parametrize(
    "writing",
    [
        "cat > c.yaml <<EOF\n  tp: $T\nEOF",
        "cat <<EOF > c.yaml\n  tp: ${T}\nEOF",
        "cat <<-'EOF' | sudo tee c.yaml\n\t  tp: 2\n\tEOF",
        "tee ./c.yaml >/dev/null <<EOF\n  tp: $((T))\nEOF",
        'mkdir -p x && echo "  tp: $T" > c.yaml',
    ],
)
def test_files_that_the_script_writes(writing):
    assert launch(f"T=2\n{writing}\nvllm serve --config c.yaml").files["c.yaml"] == "  tp: 2\n"


def test_cd_and_source(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/env.sh").write_bytes(b"\xef\xbb\xbfexport TP=4\r\n")
    command = launch("cd sub\n. ./env.sh\nvllm $TP", tmp_path)
    assert (command.argv[1], command.folder, command.line) == ("4", tmp_path / "sub", 3)


def test_nothing_is_executed(tmp_path):
    launch(f"touch {tmp_path}/a; echo x > {tmp_path}/b; vllm $(touch {tmp_path}/c) `touch {tmp_path}/d`")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "wrapper",
    [
        "nohup env -u B A=1",
        "exec sudo -E -u me A=1",
        "time timeout -k 5 1h env A=1",
        "A=1 numactl --cpunodebind=0 -m 0 taskset -c 0-7 setsid stdbuf -oL -e L nice -n 5",
        "A=1 srun -N 2 --ntasks-per-node 1 --exclusive -l --gres=gpu:8",
        "A=1 uv run --with x --no-sync",
        "A=1 /opt/conda/bin/conda run --no-capture-output -n e",
        "B=2 env -i A=1",
        "B=2 docker run --rm -itd -p8000:8000 --ipc host -e A=1 some/image",
        "A=1 podman exec -it --env A box",
    ],
)
def test_wrappers(wrapper):
    command = launch(f"{wrapper} vllm serve m -tp 2")
    assert (command.argv, command.env) == (("vllm", "serve", "m", "-tp", "2"), {"A": "1"})


@pytest.mark.parametrize(
    ("run", "argv", "env", "versions"),
    [
        ("--gpus all vllm/vllm-openai:v0.8.5.post1 -tp 2 --model m", "m -tp 2", {}, {"vllm": "0.8.5.post1"}),
        ("--gpus '\"device=4,6\"' vllm/vllm-openai:latest m", "m", {"CUDA_VISIBLE_DEVICES": "0,1"}, {}),
        ("--gpus=1 $MORE -d hub.local/vllm/vllm-openai --model=m", "m", {"CUDA_VISIBLE_DEVICES": "0"}, {}),
        ("--entrypoint bash vllm/vllm-openai:v0.30.0-cu130 -lc 'vllm serve m'", "m", {}, {"vllm": "0.30.0"}),
        ("vllm/vllm-omni:v0.14.0 --model m", "m --omni", {}, {"vllm_omni": "0.14.0"}),
        (
            "--device=/dev/davinci{2..3} --device /dev/davinci_manager "
            "x/vllm-ascend:v0.11.0rc1-a3 vllm serve m",
            "m",
            {"ASCEND_RT_VISIBLE_DEVICES": "0,1"},
            {"vllm_ascend": "0.11.0rc1"},
        ),
        ("--privileged --device /dev/davinci0 x/vllm-ascend:main vllm serve m", "m", {}, {}),
        (
            "--name c -e A=1 x/vllm-ascend:v0.23.0 sleep 1d\ndocker exec -i c bash <<EOF\nvllm serve m\nEOF",
            "m",
            {"A": "1"},
            {"vllm_ascend": "0.23.0"},
        ),
    ],
)
def test_containers(run, argv, env, versions):
    command = launch(f"docker run {run}")
    assert (command.argv, command.env, command.versions) == (("vllm", "serve", *argv.split()), env, versions)


def test_a_container_reads_its_mounts_and_env_file(tmp_path):
    (tmp_path / "models/m").mkdir(parents=True)
    (tmp_path / "vars").write_text("# comment\nA=b c\n")
    script = (
        "echo 'port: 1' > c.yaml\ndocker run --env-file vars -v $PWD/models:/models:ro -v ./c.yaml:/c.yaml "
        "vllm/vllm-openai /models/m --config /c.yaml --x /models/absent"
    )
    command = launch(script, tmp_path)
    assert command.argv[2::2] == (str(tmp_path / "models/m"), str(tmp_path / "c.yaml"), "/models/absent")
    assert (command.env, command.files[command.argv[4]]) == ({"A": "b c"}, "port: 1\n")


def test_argv_is_taken_as_already_split(tmp_path):
    (command,) = read_argv(["A=x y", "nohup", "vllm", "$B", "k={a,b}", ">"], tmp_path)
    assert (command.argv, command.env) == (("vllm", "$B", "k={a,b}", ">"), {"A": "x y"})
    assert read_argv(["T=2; vllm $T"], tmp_path)[0].argv == ("vllm", "2")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('vllm serve m --x \'{"a": 1}', "line 1"),
        ('x\nvllm serve "m --x 1', "line 2"),
        ("#" * 300_000, "larger than"),
        ("A=xx\n" + "A=$A$A\n" * 60, "expands to more"),
        ("x {1..999999999}", "expands to more"),
        ("x " + "{a,b}" * 60, "expands to more"),
        ("for a in {1..999}; do for b in {1..999}; do x; done; done", "unrolls to more"),
        ("{ " * 200 + "x; " + "}; " * 200, "nests"),
        ("x " + '"${A:-' * 3000 + '}"' * 3000, "nests"),
        ("C='eval $C'; eval $C", "nests"),
        ("a@" * 100_000, "tangled"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_scripts_get_a_reason(script, message):
    with pytest.raises(UsageError, match=message):
        read_script(script, Path("/nowhere"))


FRAGMENTS = st.sampled_from(
    [
        *"\n \t;&|()<>{}[]'\"`\\$#=,*!~\0\r\ud800中",
        *(
            "${",
            "$(",
            "$((",
            "))",
            "<<E\n",
            "\nE\n",
            "<<<",
            "[[ ",
            " ]]",
            ":-",
            "[@]",
            "A",
            "A=",
            "$A",
            "1",
            "-",
        ),
        *(
            f"{word} "
            for word in ("if", "then", "else", "fi", "for", "in", "do", "done", "case", "esac", "while")
        ),
        *(
            f"{word} "
            for word in ("f()", "f", "eval", "export", "cd", "source", "bash -c", "env", "shift", "seq")
        ),
        *(
            f"{word} "
            for word in ("docker run", "-v", "-e", "--gpus", "vllm/vllm-openai", "--model", "tee", "vllm")
        ),
    ]
)


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(st.lists(FRAGMENTS | st.text(max_size=3), max_size=30).map("".join))
def test_no_text_crashes_it(text):
    try:
        commands = read_script(text, Path("/nowhere"))
    except UsageError:
        return
    assert all(command.argv for command in commands)


WORD = st.lists(FRAGMENTS | st.text(max_size=3), max_size=6).map("".join)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(WORD.filter(lambda word: not set(word) & set("\0\ud800\uffff")), max_size=5))
def test_quoted_words_come_back(words):
    assert launch(shlex.join(["vllm", *words])).argv == ("vllm", *words)
