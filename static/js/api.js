// The HTTP API. Addresses are relative, so that the page works under any sub-path.

import { emit } from "./events.js";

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

export async function request(method, path, { query, body, signal, token } = {}) {
  // Another site cannot set this header, which is why the cookie counts only beside it.
  const headers = { "X-Lookalike-Page": "1" };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(apiUrl(path, query), { method, headers, body, signal }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError(0, "The server cannot be reached. Check that it is running, and try again.");
  });
  const answer = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.ok && (answer || response.status === 204)) return answer;
  if (response.status === 401 && path !== "session") emit("signed-out");
  throw new ApiError(response.status, answer?.error?.message ?? unexplained(response.status));
}

function unexplained(status) {
  if (status === 413) return "The file is larger than the proxy in front of Lookalike allows.";
  return `The server's answer (status ${status}) could not be read. Try again shortly.`;
}
