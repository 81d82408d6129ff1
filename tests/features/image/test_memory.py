import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from features.image import memory
from features.image.decode import decode
from features.image.errors import PassingError, is_passing
from tests.features.drawing import encoded, quarters


def test_only_large_decodes_wait_and_giving_up_is_a_passing_failure(monkeypatch):
    monkeypatch.setattr(memory, "PATIENCE_SECONDS", 0.01)
    large = encoded(Image.new("L", (6000, 6000)))
    with memory.admit(2 * memory.BUDGET):
        assert decode(encoded(quarters())).width == 96
        with pytest.raises(PassingError) as raised:
            decode(large)
    assert is_passing(str(raised.value))
    assert decode(large).width == 6000


def test_the_budget_is_shared_and_never_exceeded():
    budget, pair, inside, seen = memory.Budget(1 << 30), threading.Barrier(2), [], []

    def work(number):
        with budget.admit(1 << 29):
            inside.append(number)
            pair.wait(30)
            seen.append(len(inside))
            inside.remove(number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    assert max(seen) == 2


@pytest.mark.parametrize(
    ("format", "options"), [("WEBP", {"method": 0}), ("PNG", {}), ("JPEG", {"progressive": True})]
)
def test_a_lack_of_memory_is_not_taken_for_damage(tmp_path, format, options):
    (tmp_path / "small").write_bytes(encoded(quarters(), format, **options))
    (tmp_path / "large").write_bytes(encoded(Image.new("RGB", (4000, 4000)), format, **options))
    program = """if True:
        import resource as r
        from pathlib import Path
        from features.image.decode import decode
        from features.image.errors import PassingError
        import sys
        small, large = (Path(sys.argv[1], name).read_bytes() for name in ("small", "large"))
        decode(small)
        used = int(Path("/proc/self/statm").read_text().split()[0]) * r.getpagesize()
        r.setrlimit(r.RLIMIT_AS, (used + (20 << 20), r.RLIM_INFINITY))
        try:
            decode(large)
        except PassingError:
            r.setrlimit(r.RLIMIT_AS, (r.RLIM_INFINITY, r.RLIM_INFINITY))
            print(decode(large).width)
    """
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).strip() == b"4000"
