"""What each kind of job does. Every handler can be run again after a crash."""

from dataclasses import asdict
from typing import Any

from app.collection import Collection
from app.errors import Conflict
from app.folders.scan import scan
from app.jobs.queue import Claim
from app.progress import Progress
from app.status import named_features

LISTED_FAILURES = 500


def handle(collection: Collection, job: Claim, progress: Progress) -> dict[str, Any]:
    # Imported on first use, which keeps an idle worker small.
    match job.kind:
        case "retrain":
            from app.training import retrain

            return asdict(retrain(collection, **job.arguments, progress=progress))
        case "scan":
            report = scan(collection, **job.arguments, trusted=False, progress=progress)
            del report.failures[LISTED_FAILURES:]
            return asdict(report)
        case "duplicates":
            from app.duplicates import find_duplicates

            return {"groups": find_duplicates(collection, progress)}
        case "features":
            from app.refeaturing import change_features

            # A job from before a restart must not undo the settings of today.
            if (named := named_features(collection)) not in (None, job.arguments["features"]):
                raise Conflict(f"The settings now ask for the features {named}.")
            return asdict(change_features(collection, **job.arguments, progress=progress))
