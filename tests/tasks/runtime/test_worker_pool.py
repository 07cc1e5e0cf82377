import os
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import pytest

from slopecast.tasks.runtime.workers import WORKERS, in_worker


def test_all_threads_share_one_process_per_core():
    with ThreadPoolExecutor(12) as threads:
        processes = set(threads.map(lambda _: in_worker(os.getpid).result(), range(24)))
    assert os.getpid() not in processes
    assert len(processes) <= WORKERS


def test_a_job_that_kills_its_process_does_not_fail_the_next():
    with pytest.raises(BrokenExecutor):
        in_worker(os._exit, 1).result()
    assert in_worker(abs, -1).result() == 1
