"""Holds docs/api.md to the code."""

import inspect
import re

import pytest

import hdsa
from hdsa.runs.folder import RunFolder
from hdsa.scoring.metrics import METRICS
from tests.helpers import ROOT

PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))


def own_methods(cls):
    return [name for name, member in vars(cls).items() if inspect.isfunction(member) and not name.startswith("_")]


def callables(name):
    """Those that the page must describe, by what it calls them."""
    public = getattr(hdsa, name)
    found = {f"hdsa.{name}": public} if inspect.isfunction(public) or name in ("Classifier", "Runner") else {}
    inherited = {"Model": ["predict", "predict_file"], "Classifier": ["score"]}.get(name, [])
    methods = own_methods(public) if inspect.isclass(public) else []
    return found | {f"{name}.{method}": getattr(public, method) for method in methods + inherited}


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]


def test_each_public_name_has_a_section():
    assert sorted(SECTIONS) == hdsa.__all__


@pytest.mark.parametrize("name", hdsa.__all__)
def test_signatures_are_current_and_each_argument_is_described(name):
    shown = dict(re.findall(rf"`((?:hdsa|{name})\.\w+)(\([^`]*\))`", SECTIONS[name]))
    actual = {called: arguments(function) for called, function in callables(name).items()}
    signatures = {called: str(inspect.Signature(each)) for called, each in actual.items()}
    assert shown == {called: re.sub(r"<([\w.]+): \d+>", r"\1", text) for called, text in signatures.items()}
    named = {each.name for function in actual.values() for each in function if each.kind != each.VAR_KEYWORD}
    assert named <= set(re.findall(r"`(\w+)`", SECTIONS[name]))


def test_each_key_of_a_result_is_described(tiny_run):
    result = RunFolder(tiny_run).read_result()
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", SECTIONS["train"], re.MULTILINE))
    assert {*result, *result["test"]} - {*METRICS, *re.findall(r"`(\w+)`", first_cells)} == set()
