// Ask the worker every second, while the page is in view, and pass the answer to each panel.

import { ask, Refusal, takeTokenFromLink, useToken } from "./api.js";
import { showConfusion } from "./confusion.js";
import { byId } from "./dom.js";
import { startExplaining } from "./explain.js";
import { offerLabels, refreshReview, startReview } from "./review.js";
import { showDisconnected, showLocked, showStatus } from "./status.js";
import { startTheme } from "./theme.js";
import { refreshTokens } from "./tokens.js";
import { showTrends } from "./trends.js";
import { showUpkeep } from "./upkeep.js";

const POLL_MS = 1000;
const SLOW_POLL_MS = 3000;
const KEPT_SECONDS = 300;

let samples = [];
let started = null;
let hasModel = false;

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

async function refresh() {
  const newest = samples.at(-1)?.time ?? 0;
  const overview = await ask(`overview?since=${Math.floor(newest)}`);
  // The totals of a restarted worker begin again at zero.
  const kept = overview.started === started ? samples.filter(({ time }) => time > overview.time - KEPT_SECONDS) : [];
  samples = [...kept, ...overview.history.filter(({ time }) => time > newest)];
  started = overview.started;
  hasModel = overview.model !== null;
  offerLabels(overview);
  showStatus(overview);
  showTrends(samples, overview);
  showConfusion(overview.recent);
  showUpkeep(overview);
}

async function signIn() {
  showLocked();
  await new Promise((done) => {
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      useToken(byId("token").value.trim());
      event.target.reset();
      done();
    };
    window.onhashchange = () => takeTokenFromLink() && done();
  });
  byId("sign-in-error").textContent = "";
}

async function watch() {
  for (let justSignedIn = false; ; ) {
    const refusal = document.hidden ? null : await refresh().catch(onlyRefusal);
    if (refusal?.status === 401) {
      hasModel = false;
      if (justSignedIn) byId("sign-in-error").textContent = "That is not this worker's token.";
      await signIn();
    } else {
      if (refusal) showDisconnected(refusal.message);
      await sleep(POLL_MS);
    }
    justSignedIn = refusal?.status === 401;
  }
}

/** Each of these panels has its own loop, so that a slow one holds up no other. `watch` reports failures. */
async function watchSlowly(refreshPanel) {
  for (;;) {
    const due = hasModel && !document.hidden;
    if (due) await refreshPanel().catch(onlyRefusal);
    await sleep(due ? SLOW_POLL_MS : POLL_MS / 10);
  }
}

function onlyRefusal(error) {
  if (!(error instanceof Refusal)) reportError(error);
  return error;
}

takeTokenFromLink();
startTheme();
startReview();
startExplaining();
watch();
watchSlowly(refreshReview);
watchSlowly(refreshTokens);
