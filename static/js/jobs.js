// Follows the server's background jobs, whoever started them.

import { get, post } from "./api.js";
import { refreshStatus } from "./collection.js";
import { emit } from "./events.js";

const BUSY_POLL_MS = 600;
const IDLE_POLL_MS = 15_000;
const POLLS_PER_STATUS = 5;
const POLLS_FOR_COUNTS = 50;

export const JOB_TITLES = {
  retrain: "Training",
  scan: "Scanning",
  metadata: "Reading what the files say",
  duplicates: "Finding duplicates",
  features: "Changing features",
  activate: "Preparing a version",
  keypoints: "Preparing for matching",
};

const followed = new Map();

export const isOpen = (job) => job.status === "queued" || job.status === "running";
export const openJobs = (kind) =>
  [...followed.values()].filter((job) => !kind || job.kind === kind);
export const cancelJob = (job) => post(`admin/jobs/${job.id}/cancel`);

/** Gives the job, unless the server did the work at once. */
export async function startJob(path, body) {
  const job = await post(path, body);
  if (!job?.kind) return null;
  follow(job);
  return job;
}

/** The newest jobs, of one kind or of all. Those still going are followed from now on. */
export async function latestJobs(kind, limit, signal) {
  const { items } = await get("jobs", { kind, limit }, signal);
  items.filter(isOpen).forEach(follow);
  return items;
}

export async function watchJobs() {
  // A poll that fails is simply made again later.
  const look = () => document.hidden || latestJobs(null, 5).catch(() => {});
  setInterval(look, IDLE_POLL_MS);
  await look();
}

export async function follow(job) {
  if (followed.has(job.id)) return;
  // A scan that was cancelled while it ran adds its counts a moment later.
  let patience = job.kind === "scan" ? POLLS_FOR_COUNTS : 0;
  const stopping = () => job.status === "cancelled" && job.stage && !job.result && patience-- > 0;
  for (let polls = 1; isOpen(job) || stopping(); polls++) {
    followed.set(job.id, job);
    emit("job", job);
    await new Promise((resolve) => setTimeout(resolve, BUSY_POLL_MS));
    job = await get(`jobs/${job.id}`).catch((error) =>
      error.status === 404
        ? { ...job, status: "failed", error: error.message }
        : { ...job, unreachable: true },
    );
    if (job.kind === "scan" && polls % POLLS_PER_STATUS === 0) refreshStatus().catch(() => {});
  }
  // The status comes first, so that the end is never told beside the counts from before it.
  await refreshStatus().catch(() => {});
  followed.delete(job.id);
  emit("job", job);
  emit("changed");
}
