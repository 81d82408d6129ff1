// Who is looking, and what they may do.

import { ApiError, get, post } from "./api.js";

const SCOPES = ["visitor", "search", "read", "write", "admin"];
let scope = null;

/** A visitor has no token, on a server whose search is public. */
export const may = (needed) => SCOPES.indexOf(scope) >= SCOPES.indexOf(needed);

export async function resumeSession() {
  scope = (await scopeOfCookie()) ?? ((await searchIsPublic()) ? "visitor" : null);
}

/** Trades a token for the cookie. */
export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new ApiError(401, "That is not a token: copy it again.");
  await post("session", null, { token });
  scope = await scopeOfCookie();
  if (!scope) {
    const advice = "Allow cookies for this site, and open it under its sub-path if it has one.";
    throw new ApiError(
      401,
      `The token is right, but the browser did not keep the cookie. ${advice}`,
    );
  }
}

async function scopeOfCookie() {
  try {
    return (await get("session")).scope;
  } catch (error) {
    if (error.status === 401) return null;
    throw error;
  }
}

// No image has the id 0, so only an open search gets as far as saying so.
const searchIsPublic = () => get("images/0/similar").catch((error) => error.status === 404);
