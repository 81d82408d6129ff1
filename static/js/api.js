// The HTTP API. Addresses are relative, so that the page works under any sub-path.

import { emit } from "./events.js";

const LARGEST_LISTING = 10_000;
const SMALL_BODY = 2000; // a browser sends only so much for a page that has gone
let writing = 0;

addEventListener("beforeunload", (event) => writing && event.preventDefault());

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** An array repeats its parameter; null, undefined and "" are left out. */
export function queryString(values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value ?? []]
      .flat()
      .filter((each) => each !== "")
      .map((each) => [name, each]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const apiUrl = (path, query) => `api/v1/${path}${queryString(query)}`;
export const previewUrl = (image) => apiUrl(`images/${image.id}/preview`);

export function thumbnailUrl(image) {
  const version = image.thumbnail_url?.match(/[?&]v=(\w+)/)?.[1];
  return apiUrl(`images/${image.id}/thumbnail`, { v: version });
}

export const get = (path, query, signal) => request("GET", path, { query, signal });
export const post = (path, body, options) => request("POST", path, { body, ...options });

/** Every item of a listing, however long. */
export async function getAll(path, query, signal) {
  const all = [];
  for (;;) {
    const page = { offset: all.length, limit: LARGEST_LISTING };
    const { items } = await get(path, { ...query, ...page }, signal);
    all.push(...items);
    if (items.length < LARGEST_LISTING) return all;
  }
}

export async function request(method, path, options = {}) {
  // Leaving while labels are on their way could lose them.
  const writes = Number(method === "PATCH");
  writing += writes;
  const response = await send(method, path, options).finally(() => (writing -= writes));
  const answer = await response.json().catch(() => null);
  options.signal?.throwIfAborted();
  if (answer || response.status === 204) return answer;
  throw new ApiError(response.status, unexplained(response.status));
}

/** Resolves to a response that succeeded, with its body unread. */
export async function send(method, path, { query, body, signal, token } = {}) {
  // Another site cannot set this header, which is why the cookie counts only beside it.
  const headers = { "X-Lookalike-Page": "1" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const files = body instanceof FormData ? [...body.values()].filter((v) => v instanceof File) : [];
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const keepalive = method === "PATCH" && body.length < SMALL_BODY;
  const options = { method, headers, body, signal, keepalive };
  const response = await fetch(apiUrl(path, query), options).catch(async () => {
    signal?.throwIfAborted();
    // A file that has changed on the disk fails a request just as a broken link does.
    await Promise.all(files.map((file) => readFile(file, 1)));
    throw new ApiError(0, "The server cannot be reached. Check that it is running, and try again.");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.status === 401 && path !== "session") emit("signed-out");
  throw new ApiError(response.status, answer?.error?.message ?? unexplained(response.status));
}

export function readFile(file, length = file.size) {
  return (length < file.size ? file.slice(0, length) : file).arrayBuffer().catch(() => {
    const cause = "was changed or moved after you chose it. Choose it again.";
    throw new ApiError(422, `${file.name} ${cause}`);
  });
}

function unexplained(status) {
  if (status === 413) return "The file is larger than the proxy in front of Lookalike allows.";
  return `The server's answer (status ${status}) could not be read. Try again shortly.`;
}
