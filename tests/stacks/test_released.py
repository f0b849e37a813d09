"""An upgrade moves no address and renames nothing in Azure. Add to released.json; never edit it."""

import json
from pathlib import Path

import pytest

from hpcctl import load_site
from hpcctl.terraform.config import resources
from tests.support.sites import ROOT, synthesized

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


@pytest.mark.parametrize("example", RELEASED)
def test_what_a_release_deployed_keeps_its_address_and_name(example):
    config = json.loads(synthesized(load_site(ROOT / "examples" / f"{example}.yaml")))
    names = {address: item.get("name") for address, item in resources(config).items()}
    assert RELEASED[example].items() <= names.items()
