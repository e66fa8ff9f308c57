"""A typo in a table must fail here, because at run time its rule would only never fire."""

import json
import re
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import pytest
import yaml
from helpers import check, codes, finding
from msgspec import ValidationError

from launcher import api
from launcher.backends import backend_named, backend_names
from launcher.config.schema import kind_of
from launcher.core.launch import Launch
from launcher.core.recipe import recipes
from launcher.core.releases import last_read, release_range, releases
from launcher.core.spec import Versions
from launcher.core.tables import TABLES, table
from launcher.facts.flags import FILES, flag_table, known_releases
from launcher.judge.catalogue import all_rules
from launcher.rules.conditions import REFERENCE
from launcher.rules.tables import _rule, table_rules

TABLE_RULES = {rule.code: rule for name in Versions.__struct_fields__ for rule in table_rules(name)}
FLAG_TABLES = [flag_table(engine, known_releases(engine)[-1]) for engine in FILES]
TEST_NAMES = {"not", "is", "matches", "known", "json", "above", "below", "divides"}
RELEASED_CODES = Path(__file__).with_name("released_codes.txt").read_text().split()


def is_flag(name):
    return any(one.history(name) for one in FLAG_TABLES)


def type_of_field(kind, name):
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if kind is Any or get_origin(kind) is dict:
        return kind if kind is Any else get_args(kind)[1]
    member = None if is_typeddict(kind) else getattr(kind, name, None)
    if isinstance(member, property | cached_property):
        return get_type_hints(getattr(member, "fget", None) or member.func)["return"]
    fields = get_type_hints(kind, localns={"Launch": Launch})
    assert name in fields, f"{kind.__name__} has no {name}"
    return fields[name]


def type_at(path, terms):
    first, *rest = path.split(".")
    kind = get_type_hints(terms[first])["return"] if first in terms else type_of_field(Launch, first)
    if first in ("args", "settings") and rest:
        assert is_flag(rest[0]), f"no release has the flag {rest[0]}"
    for name in rest:
        kind = type_of_field(kind, name)
    return kind


def validate_text(text, terms):
    for reference in REFERENCE.findall(text):
        for path in reference.split("*"):
            assert path.isdecimal() or type_at(path, terms)


def validate_test(test, kind, terms):
    if isinstance(test, list):
        for one in test:
            validate_test(one, kind, terms)
    elif isinstance(test, dict):
        assert test.keys() <= TEST_NAMES, f"{test} names no test"
        for name, operand in test.items():
            re.compile(operand) if name == "matches" else validate_test(operand, kind, terms)
    elif isinstance(test, str):
        validate_text(test, terms)
        literals = [one for one in (kind, *get_args(kind)) if get_origin(one) is Literal]
        assert not literals or test in get_args(literals[0]), f"{test} is not one of {literals[0]}"


def validate_conditions(conditions, terms):
    for key, wanted in conditions.items():
        if key == "uses":
            release_range(wanted)
        elif key in ("any", "not"):
            for one in wanted if key == "any" else [wanted]:
                validate_conditions(one, terms)
        else:
            validate_test(wanted, type_at(key, terms), terms)


def validate_option(option, terms):
    if isinstance(option, str):
        assert get_origin(type_at(option, terms)) in (list, None)
        return
    for key, value in option.items():
        flags = value if key == "drop" else re.findall(r"^engine\.args\.([^.]+)", key)
        assert all(map(is_flag, flags)) and (flags or kind_of(key)), f"{key} is no key"
        validate_text(str(value), terms)


def validate(rule):
    names = [one.name for one in rule.check.checks]
    assert len(names) == 1 or (all(names) and len(set(names)) == len(names)), "name each check once"
    for backend in rule.backends or ("vllm", "vllm-omni"):  # the plugin's defects hit both
        terms = backend_named(backend).terms
        validate_conditions(rule.check.when, terms)
        for one in rule.check.checks:
            assert not one.flag or is_flag(one.flag)
            assert not one.versions or release_range(one.versions)
            validate_conditions(one.when, terms)
            validate_conditions(one.certain, terms)
            validate_text(one.worded(one.message + one.fix), terms)
            for option in one.options:
                validate_option(option, terms)


@pytest.mark.parametrize("code", TABLE_RULES)
def test_a_table_rule_names_only_what_exists(code):
    validate(TABLE_RULES[code])


@pytest.mark.parametrize(
    "typo",
    [
        {"when": {"parallel.dpc": ">1"}},
        {"when": {"language.mal": True}},
        {"when": {"settings.enable-prefix-cacheing": True}},
        {"when": {"platform.name": "gpu"}},
        {"when": {"any": [{"parallel.tp": {"over": 2}}]}},
        {"when": {"uses": "vlm>=0.11"}},
        {"wehn": {}},
        {"message": "{parallel.pt}"},
        {"options": [{"parallel.pt": 1}]},
        {"checks": [{"versions": "vllm=>0.11"}]},
    ],
)
def test_a_typo_is_found(typo):
    entry = {"code": "a", "topic": "a", "kind": "defect", "backends": ["vllm"], "message": "a", "fix": "a"}
    validate(_rule(dict(entry)))
    with pytest.raises((AssertionError, ValueError, ValidationError, api.UsageError)):
        validate(_rule(entry | typo))


@pytest.mark.parametrize("code", all_rules())
def test_a_rule_says_where_it_holds_and_comes_from(code):
    rule = all_rules()[code]
    assert set(rule.backends) <= set(backend_names())
    assert not rule.versions or release_range(rule.versions)
    assert rule.kind == "own" or rule.source
    assert not REFERENCE.search(rule.explanation), "a message with {...} needs an explanation of its own"


def texts_in(node):
    if isinstance(node, dict):
        node = [*node, *node.values()]
    return [text for one in node for text in texts_in(one)] if isinstance(node, list) else [str(node)]


@pytest.mark.parametrize("path", sorted(TABLES.rglob("*.*")), ids=lambda path: str(path.relative_to(TABLES)))
def test_every_range_in_a_table_is_written_in_the_one_way(path):
    content = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_bytes())
    assert content
    for text in texts_in(content):
        if re.fullmatch(r"[a-z_-]+ ?[<>=]+ ?\d\S*", text) and re.search("[<>]|==", text):
            release_range(text)


def test_the_tables_agree_with_each_other():
    assert set(table("rule_order")) <= set(all_rules())
    routes = [route for recipe in recipes().values() for route in recipe.routes]
    listed = {name for image in table("images").values() for name in image["backends"]}
    assert {route.backend for route in routes} == set(backend_names()) >= listed
    for package in filter(releases, Versions.__struct_fields__):
        assert last_read(package) in releases(package)


def test_every_released_code_can_be_ignored_and_explained(cli):
    assert api.plan("model=flux", "platform=npu", ignore=RELEASED_CODES).verdict == "accept"
    assert all(all_rules()[code].explanation for code in RELEASED_CODES)
    assert "query heads" in cli("explain", "tp-heads").stdout


@pytest.mark.parametrize(("release", "severity"), [("0.35.0", "error"), ("0.60.0", "warning")])
def test_a_mirror_only_warns_past_the_last_release_that_was_read(release, severity):
    script = "vllm serve deepseek-ai/DeepSeek-R1 -tp 8 --enable-elastic-ep"
    judgement = check(script, f"platform=cuda platform.device=H200 versions.vllm={release}")
    assert all_rules()["flag-conflict"].kind == "mirror" and "flag-conflict" in codes(judgement, severity)
    assert ("last release that was read" in finding(judgement, "flag-conflict").message) == (release > "0.4")


@pytest.mark.parametrize(
    ("flags", "code"), [("-tp 3", "tp-heads"), ("-tp 8 -dcp 8 -cc.cudagraph_mode=FULL", "dcp-full-graph")]
)
def test_our_own_rules_refuse_on_any_release(flags, code):
    script = f"vllm serve deepseek-ai/DeepSeek-R1 {flags}"
    assert code in codes(check(script, "platform=cuda platform.device=H200 versions.vllm=0.60.0"))


def test_the_guides_example_is_a_valid_rule():
    guide = (TABLES.parent.parent / "docs/architecture.md").read_text(encoding="utf-8")
    shared = yaml.safe_load(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    (entry,) = shared.pop("rules")
    rule = _rule(shared | entry)
    validate(rule)
    (report,) = rule.check(check("vllm serve MODEL -tp 2 --enable-lora").launch)
    assert report.message == "LoRA cannot be split over tp 2"
