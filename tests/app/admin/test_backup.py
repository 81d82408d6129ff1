import pytest

from app.admin.backup import backup, restore
from tests.drawing import draw


@pytest.mark.one_backend
def test_uploads_deleted_or_replaced_during_a_backup_are_not_restored_without_a_file(
    start, tmp_path
):
    api = start()
    deleted = api.upload(draw(seed=1))["id"]
    api.upload(draw(seed=2), key="sku")
    changes = [
        lambda: api.upload(draw(seed=3), key="sku"),
        lambda: api.ok("DELETE", f"/images/{deleted}"),
    ]

    def change(share, stage):
        while changes and stage == "Copying pictures":
            changes.pop()()

    backup(api.collection, tmp_path / "backup.tar", change)
    assert not changes
    restored = start(data_dir=tmp_path / "restored")
    restore(restored.collection, tmp_path / "backup.tar")
    items = restored.ok("GET", "/images")["items"]
    assert "sku" in [image["key"] for image in items]
    assert all(restored.get(f"/images/{image['id']}/file").is_success for image in items)
