// The state of the connection, and whatever needs the operator's attention.

import { byId, element, fill } from "./dom.js";
import { baseName, counted, sentence } from "./format.js";

const NAMES = { live: "Live", waiting: "Not ready", disconnected: "Disconnected", locked: "Locked" };

const notice = (tone, title, text) => element(`p.notice.${tone}`, {}, element("strong", {}, title), " ", text);

function enter(state, ...notices) {
  document.body.dataset.state = state;
  fill(byId("connection"), new Text(NAMES[state]));
  fill(byId("notices"), ...notices);
  byId("sign-in").hidden = state !== "locked";
}

export function showLocked() {
  enter("locked");
  byId("token").focus();
}

export function showDisconnected(cause) {
  enter("disconnected", notice("bad", "Disconnected.", `${sentence(cause)} The figures are out of date. Trying again…`));
}

export function showStatus({ model, waiting_for: waitingFor, recent, inputs, labels, snapshot_failures: failures }) {
  const advice = labels ? " Label messages in the review queue to teach it." : "";
  const notices = [
    waitingFor && notice("info", "Starting.", sentence(waitingFor)),
    model?.missing && notice("info", "Not ready yet.", sentence(model.missing) + advice),
    recent.dropped && notice("warning", "Accuracy has dropped.", "The messages have changed, or some labels are wrong."),
    recent.labels_stopped && notice("warning", "Labels have stopped.", "None has arrived for an unusually long time."),
    failures && notice("warning", `${counted(failures, "snapshot")} failed.`, "The worker's log gives the cause."),
  ];
  enter(model?.ready ? "live" : "waiting", ...notices.filter(Boolean));
  const streams = [inputs.length && `Scoring ${inputs.map(baseName).join(", ")}`, labels && `Learning from ${baseName(labels)}`];
  fill(byId("streams"), new Text(streams.filter(Boolean).join(" · ")));
}
