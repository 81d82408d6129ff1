// The bar around every view: sections, running work, theme, help and signing out.

import { request } from "./api.js";
import { status } from "./collection.js";
import { fill, h } from "./dom.js";
import { on } from "./events.js";
import { percent } from "./format.js";
import { showHelp } from "./help.js";
import { JOB_TITLES, openJobs } from "./jobs.js";
import { uploads } from "./library/uploads.js";
import { forgetPictures } from "./search/pictures.js";
import { may } from "./session.js";
import { iconButton, linkButton } from "./ui/controls.js";
import { icon } from "./ui/icons.js";
import { onKeys } from "./ui/keys.js";
import { toast } from "./ui/toast.js";

const SECTIONS = [
  { name: "Search", href: "#/search", symbol: "search", scope: "read" },
  { name: "Library", href: "#/library", symbol: "library", scope: "read" },
  { name: "Teach", href: "#/teach", symbol: "tag", scope: "write" },
  { name: "Model", href: "#/model", symbol: "model", scope: "read" },
];
const JOB_PAGES = { retrain: "#/teach", scan: "#/library/add", duplicates: "#/library/duplicates" };
const THEME = "lookalike-theme";

const bar = document.querySelector(".bar");
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(THEME) ?? "";

export function showBar() {
  const sections = SECTIONS.filter(({ scope }) => may(scope));
  const links = sections.map(({ name, href, symbol }) => h("a", { href }, icon(symbol), name));
  fill(
    bar,
    h("a.brand", { href: "#/search" }, h("img", { src: "static/icon.svg", alt: "" }), "Lookalike"),
    links.length > 0 && h("nav.sections", { "aria-label": "Sections" }, links),
    h(
      "div.tools",
      activity(),
      may("write") && linkButton("Add images", "#/library/add", { icon: "plus", kind: "add" }),
      iconButton("theme", "Switch between light and dark", switchTheme),
      may("visitor") && iconButton("help", "Keys and help", showHelp),
      may("search") && iconButton("leave", "Sign out", signOut),
      may("visitor") && !may("search") && linkButton("Sign in", "#/sign-in"),
    ),
  );
  onKeys({ "?": showHelp });
  on("job", announceEnd);
  const warning = h("p.warning", { role: "status", hidden: true });
  bar.after(warning);
  on("status", () => (fill(warning, status.warning).hidden = !status.warning));
}

/** A job's own view reports on it; elsewhere, a failure or a new model is worth a word. */
function announceEnd({ kind, error, result }) {
  if (location.hash.startsWith(JOB_PAGES[kind])) return;
  const tell = (message) => toast(message, { error, news: true });
  if (error) tell(`${JOB_TITLES[kind]} failed: ${error}`);
  else if (result?.activated && !result.model) tell("Search now goes by appearance alone.");
  else if (result?.activated) tell(`Search now uses version ${result.model}.`);
  else if (result?.reason) tell(`Version ${result.model} was not activated. ${result.reason}`);
}

export function markSection(path) {
  for (const link of bar.querySelectorAll(".sections a")) {
    link.ariaCurrent = `#${path}`.startsWith(link.hash) ? "page" : null;
  }
}

function activity() {
  const text = h("span");
  const pill = h("a.activity", { hidden: true }, h("span.spinner"), text);
  function draw() {
    const [job] = openJobs();
    pill.hidden = !job && !uploads.running;
    if (pill.hidden) return;
    const [title, share, page] = uploads.running
      ? ["Uploading", uploads.done / uploads.total, JOB_PAGES.scan]
      : [JOB_TITLES[job.kind], job.progress, JOB_PAGES[job.kind]];
    pill.href = (may("write") && page) || "#/library";
    const amount = job?.unreachable ? "No connection" : percent(share);
    fill(text, h("span.wide-only", `${title} `), amount);
    pill.ariaLabel = `${title} ${amount}`;
  }
  on("job", draw);
  on("upload", draw);
  return pill;
}

/** Choosing what the system has anyway goes back to following the system. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(THEME, root.dataset.theme);
}

async function signOut() {
  await Promise.all([request("DELETE", "session"), forgetPictures()]);
  history.replaceState(null, "", "#/search");
  location.reload();
}
