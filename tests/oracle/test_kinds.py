import json

from harness import ROOT, binary, run
from oracle.kinds import table
from oracle.schemas import schemas


def test_the_table_of_kinds_is_the_api_servers(bare_cluster):
    committed = (ROOT / "crates/manifest/src/apiserver/kinds.tsv").read_text()
    assert committed == table(bare_cluster.api), "run `make generated`"


def test_the_table_of_shapes_is_the_api_servers(bare_cluster):
    made = run(binary("xtask"), "schemas", stdin=json.dumps(schemas(bare_cluster))).stdout
    is_current = (ROOT / "crates/patch/src/schemas.tsv").read_text() == made
    assert is_current, "run `make generated`"
