"""What each kind of job does. Every handler can be run again after a crash."""

from dataclasses import asdict, replace
from typing import Any

from app.admin.status import target_features
from app.collection import Collection
from app.errors import Conflict
from app.ingest.scan.run import ScanReport, scan
from app.progress import Progress
from app.store.jobs import Claim, save_result

LISTED_FAILURES = 500


def handle(collection: Collection, job: Claim, progress: Progress) -> dict[str, Any]:
    # Imported on first use, which keeps an idle worker small.
    match job.kind:
        case "retrain":
            from app.models.train import retrain

            return asdict(retrain(collection, **job.arguments, progress=progress))
        case "scan":

            def save(report: ScanReport) -> None:
                save_result(collection.database, job, _summary(report))

            report = scan(
                collection, **job.arguments, trusted=False, progress=progress, on_stop=save
            )
            return _summary(report)
        case "duplicates":
            from app.images.duplicates.find import run_job

            return asdict(run_job(collection, progress, **job.arguments))
        case "features":
            from app.models.reextract import change_features

            # A job from before a restart must not undo the settings of today.
            target = target_features(collection)
            if collection.settings.features and target != job.arguments["features"]:
                raise Conflict(f"The settings now ask for the features {target}.")
            return asdict(change_features(collection, **job.arguments, progress=progress))
        case "keypoints":
            from app.ingest.keypoints import fill_keypoints

            return asdict(fill_keypoints(collection, progress))
        case "metadata":
            from app.ingest.metadata import fill_metadata

            return asdict(fill_metadata(collection, progress))
        case "activate":
            from app.models.registry import activate

            activate(collection, job.arguments["model"], progress)
            return {"model": job.arguments["model"], "activated": True}


def _summary(report: ScanReport) -> dict[str, Any]:
    return asdict(replace(report, failures=report.failures[:LISTED_FAILURES]))
