// Label, skip and undo. The message on show changes only when it is answered, never under the reader's eyes.

import { ask } from "./api.js";
import { byId } from "./dom.js";
import { sentence } from "./format.js";
import { placeOf } from "./labels.js";
import { showLabels, showQueue, showResult } from "./review-view.js";

const FETCHED = 5;
const UNDOABLE = 100;

// They are only ever added, so that no key comes to mean another label.
const labels = new Set();
const answered = [];
let current = null;
let canLabel = false;
let busy = false;
let latest = 0;

export function startReview() {
  byId("review-labels").addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) answer(button.value);
  });
  byId("review-other").addEventListener("submit", async (event) => {
    event.preventDefault();
    if (await answer(byId("review-name").value)) {
      event.target.reset();
      byId("review-name").blur();
    }
  });
  byId("review-skip").addEventListener("click", () => answer(null));
  byId("review-undo").addEventListener("click", undo);
  document.addEventListener("keydown", pressShortcut);
}

export function offerLabels({ model, allowed_labels: allowed, labels: stream }) {
  const largestFirst = model?.classes.toSorted((a, b) => b.messages - a.messages).map(({ label }) => String(label));
  const offered = allowed ?? largestFirst ?? [];
  offered.forEach(placeOf);
  offered.forEach((label) => labels.add(label));
  showLabels([...labels]);
  canLabel = stream !== null;
  if (!canLabel) showResult("Labelling is off: this worker has no label topic or file. Give it --labels.");
}

export async function refreshReview() {
  if (!busy) await fetchQueue();
}

async function fetchQueue() {
  const number = ++latest;
  const { messages, waiting } = await ask(`review?limit=${FETCHED}`);
  // An answer that was overtaken may list a message that has since been labelled.
  if (number !== latest) return;
  current = current ? (messages.find(({ key }) => key === current.key) ?? current) : messages[0];
  showQueue(current ? [current, ...messages.filter(({ key }) => key !== current.key)] : [], waiting);
  byId("review-answers").disabled = !(current && canLabel);
}

/** A null label skips the message. */
function answer(label) {
  const message = current;
  return message && act(async () => {
    const written = await ask(`review/${message.key}`, { label }).catch((error) => {
      if (error.status === 404) current = null;
      throw error;
    });
    if (answered.push({ message, label: written.label }) > UNDOABLE) answered.shift();
    if (written.label !== null) showLabels([...labels.add(written.label)]);
    current = null;
    return written.label === null ? "Skipped." : `Saved as ${written.label}.`;
  });
}

function undo() {
  return act(async () => {
    const { message, label } = answered.at(-1);
    // A skip wrote nothing.
    const restored = label === null ? null : (await ask(`review/${message.key}`, { retract: true })).label;
    answered.pop();
    current = message;
    if (label === null) return "The skipped message is back.";
    return restored === null ? `Took back ${label}.` : `Back to its earlier label, ${restored}.`;
  });
}

/** One at a time: a second key press would answer a message that nobody has seen. */
async function act(action) {
  if (busy) return false;
  busy = true;
  latest++;
  const [result, failed] = await action().then((text) => [text, false], ({ message }) => [sentence(message), true]);
  // If this fails, the next poll reports it and fetches the message.
  await fetchQueue().catch(() => {});
  showResult(result, failed);
  byId("review-undo").disabled = !answered.length;
  busy = false;
  return !failed;
}

function pressShortcut(event) {
  if (event.target.matches("input, textarea")) {
    if (event.key === "Escape") event.target.blur();
  } else if (/^\w$/.test(event.key) && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) {
    const control = byId("review").querySelector(`[aria-keyshortcuts="${event.key.toLowerCase()}"]:enabled`);
    if (!control) return;
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else control.click();
  }
}
