"""A change here must be meant. `make snapshots` refreshes them."""

from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from hpcctl import load_site
from tests.support.sites import EXAMPLES, synthesized


class TerraformJson(SingleFileSnapshotExtension):
    file_extension = "tf.json"
    _write_mode = WriteMode.TEXT

    @classmethod
    def dirname(cls, *, test_location):
        return str(Path(__file__).parents[1] / "snapshots")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example, snapshot):
    assert synthesized(load_site(example)).decode() == snapshot.use_extension(TerraformJson)
