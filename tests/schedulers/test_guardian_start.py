import subprocess
import sys


def test_the_guardian_starts_without_loading_the_spec_or_yaml():
    script = "import sys, launcher.schedulers.process.guardian; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "launcher.schedulers.process.tree" in loaded
    assert not loaded & {"launcher.core.spec", "yaml", "psutil"}
