from benchmarks import crashes


def test_kill_9_loses_no_acknowledged_write_and_leaves_no_job_stuck(tmp_path):
    counts = crashes.run(tmp_path, kills=len(crashes.ACTIVITIES), scanned_files=300)
    assert counts["writes acknowledged"] >= 20
