// The list of versions, and switching between them.

import { announceChange } from "../collection.js";
import { h } from "../dom.js";
import { counted, dateTime, number } from "../format.js";
import { startJob } from "../jobs.js";
import { link } from "../router.js";
import { may } from "../session.js";
import { METHODS, VERDICTS } from "../teach/training.js";
import { button, linkButton } from "../ui/controls.js";
import { toast } from "../ui/toast.js";

const methodName = ({ method }) => METHODS[method] ?? method;
const activeBadge = ({ active }) => active && h("span.pill", "Active");

export function versionList(versions, shownId) {
  function entry(version) {
    const { id, verdict, labelled, created_at } = version;
    return h(
      "a",
      { href: link("/model", { version: id }), "aria-current": id === shownId ? "true" : null },
      h("span.row", h("strong", `Version ${id}`), activeBadge(version)),
      h("span", VERDICTS[verdict] ?? `${number(labelled)} labelled images`),
      h("span.hint", `${methodName(version)} · ${dateTime(created_at)}`),
    );
  }
  return h(
    "nav.side.versions",
    { "aria-label": "Versions" },
    h("h2.overline", "Versions"),
    h(
      "ul",
      versions.map((each) => h("li", entry(each))),
    ),
  );
}

export function versionHeading(version, versions) {
  const { id, classes, labelled, unlabelled, seed, features, objection, active, verdict } = version;
  const facts = [
    VERDICTS[verdict],
    counted(classes.length, "class", "classes"),
    `${number(labelled)} labelled and ${number(unlabelled)} unlabelled images`,
    `${methodName(version)} on ${features}, seed ${seed}`,
  ];
  const actions =
    may("admin") &&
    h(
      "div.row.end",
      switchButton(version, versions),
      linkButton("Teach more", "#/teach", { kind: "wide-only" }),
    );
  return h(
    "div",
    h("div.toolbar", h("h1", `Version ${id}`), activeBadge(version), actions),
    h("p.hint", facts.filter(Boolean).join(" · ")),
    objection && !active && h("p.notice", `Training did not activate this version. ${objection}`),
    !versions.some((each) => each.active) &&
      h("p.notice", "No version is active, so search goes by appearance alone."),
  );
}

function switchButton({ id, active }, versions) {
  const switching = (path, message) => async () => {
    const job = await startJob(`admin/models/${path}`);
    toast(job ? "Search will switch once this is prepared." : message);
    await announceChange();
  };
  if (active)
    return button("Deactivate", switching("deactivate", "Search now goes by appearance alone."), {
      kind: "quiet",
    });
  const isOlder = versions.some((each) => each.active && each.id > id);
  const activate = switching(`${id}/activate`, `Search now uses version ${id}.`);
  return button(isOlder ? "Roll back to this" : "Activate", activate, {
    icon: isOlder ? "undo" : "check",
    kind: "primary",
  });
}
