from harness import ROOT
from oracle.kinds import table


def test_the_table_of_kinds_is_the_api_servers(bare_cluster):
    committed = (ROOT / "crates/manifest/src/apiserver/kinds.tsv").read_text()
    assert committed == table(bare_cluster.api), "run `make generated`"
