"""Amounts of memory as people type them."""

import pytest
from helpers import codes, dry, finding

POD = "model=smollm2 platform=cuda scheduler=kubernetes"


@pytest.mark.parametrize("key", ["memory", "shared_memory"])
@pytest.mark.parametrize(("typed", "severity"), [("64", "warning"), ("64GB", "error"), ("64g", "error")])
def test_a_missing_or_foreign_unit_is_mended(key, typed, severity):
    found = finding(dry(f"{POD} kubernetes.{key}={typed}"), "kubernetes-name")
    assert (found.severity, found.overrides) == (severity, (f"kubernetes.{key}=64Gi",))


@pytest.mark.parametrize("typed", ["64Gi", "64G", "68719476736"])
def test_a_real_amount_passes(typed):
    assert "kubernetes-name" not in codes(dry(f"{POD} kubernetes.memory={typed}"))
