from benchmarks import chaos


def test_a_short_chaos_run_loses_and_doubles_nothing(url):
    assert [figure for figure in chaos.run(url, scale=0.03) if not figure.holds] == []
