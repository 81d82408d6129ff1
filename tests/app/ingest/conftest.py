import pytest

from app.ingest.scan.run import scan
from tests.drawing import fill_folder


@pytest.fixture
def photos(tmp_path):
    return fill_folder(tmp_path / "photos", per_kind=2)


@pytest.fixture
def add(api):
    """Scans, and gives the counts that are not zero."""

    def add(path, **options):
        report = vars(scan(api.collection, path, **options))
        return {name: n for name, n in report.items() if isinstance(n, int) and n}

    return add
