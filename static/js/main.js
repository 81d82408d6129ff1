// Starts the page: signs in, then shows the view that the address names.

import { ApiError } from "./api.js";
import { refreshStatus } from "./collection.js";
import { fill, h } from "./dom.js";
import { on } from "./events.js";
import { acceptIncomingFiles } from "./incoming.js";
import { watchJobs } from "./jobs.js";
import { amended, rememberedScroll, route, startRouter } from "./router.js";
import { may, resumeSession, signIn } from "./session.js";
import { markSection, showBar } from "./shell.js";
import { signInForm, tokenIn } from "./sign-in.js";
import { ignoreSecondClicks } from "./ui/clicks.js";
import { linkButton } from "./ui/controls.js";
import { emptyState, errorState } from "./ui/states.js";
import { toast } from "./ui/toast.js";
import { syncViewer } from "./ui/viewer.js";

// Each module's `mount(root, signal)` lays the view out and returns `show(params)`, which fills it.
const VIEWS = {
  "/search": { title: "Search", scope: "visitor", module: "./search/view.js" },
  "/library": { title: "Library", scope: "read", module: "./library/view.js" },
  "/library/add": { title: "Add images", scope: "write", module: "./library/add.js" },
  "/library/left-out": {
    title: "Left out of scans",
    scope: "admin",
    module: "./library/left-out.js",
  },
  "/library/duplicates": { title: "Duplicates", scope: "read", module: "./library/duplicates.js" },
  "/teach": { title: "Teach", scope: "write", module: "./teach/suggestions.js" },
  "/teach/grid": { title: "Confirm a class", scope: "write", module: "./teach/grid.js" },
  "/teach/doubts": { title: "Doubtful labels", scope: "write", module: "./teach/suspects.js" },
  "/model": { title: "Model", scope: "read", module: "./model/view.js" },
  "/sign-in": { title: "Sign in", scope: "nobody" },
};

const main = document.querySelector("main");
let mounted = null;
let shownAddress = null;

async function mount(path, signal) {
  const view = VIEWS[path];
  document.title = `${view?.title ?? "Not found"} · Lookalike`;
  if (!view?.module || !may(view.scope)) return () => fill(main, obstacle(view));
  const [module] = await Promise.all([import(view.module), refreshStatus()]);
  signal.throwIfAborted();
  const show = module.mount(main, signal);
  main.focus({ preventScroll: true });
  return show;
}

function obstacle(view) {
  if (view && (!view.module || !may("read"))) return signInForm();
  const [title, text, way] = view
    ? [
        "Your key cannot open this",
        `This view needs a key with the ${view.scope} scope.`,
        ["Use another token", "#/sign-in"],
      ]
    : ["There is no such page", "The link may be incomplete.", ["Go to search", "#/search"]];
  return h("div.page", emptyState({ icon: "alert", level: "h1", title, text }, linkButton(...way)));
}

async function render({ path, params }) {
  if (location.hash.startsWith("#token=")) return location.reload();
  markSection(path);
  const address = amended();
  if (address === shownAddress) return syncViewer();
  shownAddress = address;
  main.ariaBusy = "true";
  if (mounted?.path !== path) {
    mounted?.leaving.abort();
    const leaving = new AbortController();
    mounted = { path, leaving, ready: mount(path, leaving.signal) };
  }
  if (!params.has("view")) syncViewer();
  try {
    await (
      await mounted.ready
    )(params);
    if (address !== shownAddress) return;
    scrollTo(0, rememberedScroll());
    syncViewer();
  } catch (error) {
    if (error.name === "AbortError" || address !== shownAddress) return;
    showFailure(error, () => render(route()));
  }
  main.ariaBusy = "false";
}

function showFailure(error, retry) {
  mounted?.leaving.abort();
  mounted = shownAddress = null;
  fill(main, h("div.page", errorState(error, retry, "h1")));
  main.ariaBusy = "false";
  if (!(error instanceof ApiError)) reportError(error);
}

async function start() {
  const token = location.hash.startsWith("#token=") && tokenIn(location.hash);
  if (token) {
    history.replaceState(null, "", "#/search");
    await signIn(token).catch((error) =>
      toast(`That link did not sign you in. ${error.message}`, { error }),
    );
  }
  if (!may("search")) await resumeSession();
  showBar();
  ignoreSecondClicks();
  if (may("visitor")) acceptIncomingFiles();
  if (may("search")) on("signed-out", () => location.reload());
  if (may("read")) await watchJobs();
  // Another tab may have renamed a class, or changed the model.
  addEventListener("visibilitychange", () => document.hidden || refreshStatus().catch(() => {}));
  startRouter(render);
}

// An action that the server refuses needs no handling of its own: its reason is shown here.
addEventListener("unhandledrejection", (event) => {
  const error = event.reason;
  if (error instanceof ApiError) toast(error.message, { error });
  if (error instanceof ApiError || error?.name === "AbortError") event.preventDefault();
});

start().catch((error) => showFailure(error, () => location.reload()));
