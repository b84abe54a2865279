// Keeps a page current, and applies its filters. It builds on merge.js, place.js and ages.js.
"use strict";

const page = document.getElementById("page");
const REFRESH_MILLISECONDS = 5000;
let updatedAt = new Date();
// What the server said that the page was made from. While that holds, the server need not render it again.
let stamp = null;
// The field whose text made the current step of the history, and whether the server refused that text.
let draft = null;
// Filters that were changed while the server did not answer. They are sent again in place of a refresh.
let unanswered = null;

htmx.defineExtension("merge", {
  handleSwap(style, target, fragment) {
    if (style !== "merge") return false;
    keepPlace((moved) => mergeChildren(target, fragment, moved));
    return [...target.children];
  },
});

function showConnection(state) {
  if (state === "live") updatedAt = new Date();
  if (document.body.dataset.connection === state) return;
  document.body.dataset.connection = state;
  const notice = document.getElementById(`connection-${state}`)?.content.cloneNode(true);
  notice?.querySelector("time").append(updatedAt.toLocaleTimeString());
  keepPlace(() => document.getElementById("connection").replaceChildren(notice ?? ""));
}

function showUnchanged(times) {
  if (hasDeadlinePassed(times.now)) stamp = null;
  keepPlace(() => advanceAges(times));
  showConnection("live");
}

// What does not come from one of our pages, such as a proxy's sign-in form, is never shown as data.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  detail.shouldSwap = detail.xhr.getResponseHeader("Capiscope-Fragment") !== null;
  detail.isError = false;
  if (detail.xhr.getResponseHeader("Capiscope-Unchanged")) return showUnchanged(JSON.parse(detail.xhr.responseText));
  stamp = detail.xhr.getResponseHeader("Capiscope-Stamp");
  if (detail.shouldSwap) unanswered = null;
  if (detail.shouldSwap) showConnection("live");
  else if (detail.xhr.status === 500) showConnection("failing");
  else showConnection(detail.xhr.status > 403 ? "lost" : "expired");
});

// A redirect to a sign-in on another host fails just as a dead server does. This tells them apart.
document.addEventListener("htmx:sendError", async () => {
  const answer = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
  showConnection(answer?.type === "opaqueredirect" ? "expired" : "lost");
});
document.addEventListener("htmx:timeout", () => showConnection("lost"));

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt !== page) unanswered = detail.elt;
  else detail.headers["Capiscope-Stamp"] = stamp ?? "none";
  // The server would choose the chart's range anew when an upgrade begins or ends.
  const range = page.querySelector("[data-range]")?.dataset.range;
  if (range) detail.headers["Capiscope-Range"] = range;
  // oauth2-proxy answers 401, and does not redirect, only to a client that accepts JSON.
  detail.headers.Accept = "text/html, application/json";
  // htmx would scroll to the anchor again with every refresh.
  detail.path = detail.path.split("#")[0];
  const filled = [...detail.formData].filter(([, value]) => value !== "");
  for (const name of new Set(detail.formData.keys())) detail.formData.delete(name);
  for (const [name, value] of filled) detail.formData.append(name, value);
});

// Text is half-typed if it was refused or if typing went on, whatever sends the form next.
function isHalfTyped(nextPath) {
  if (!draft) return false;
  const textIn = (url) => new URL(url, location.href).searchParams.getAll(draft.name).join();
  return draft.refused || textIn(nextPath) !== textIn(location.href);
}

// What is typed into a field is one step for Back, not one for each letter.
document.addEventListener("htmx:beforeHistoryUpdate", ({ detail }) => {
  const field = detail.requestConfig.triggeringEvent?.target;
  const isSameView = detail.history.path === location.pathname + location.search;
  if (isSameView || isHalfTyped(detail.history.path)) detail.history.type = "replace";
  const refused = detail.xhr.status === 400;
  if (field?.matches("input[type=text], input[type=search]")) draft = { name: field.name, refused };
  else draft = draft && refused ? { ...draft, refused } : null;
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
  search.select();
});

// "Look back" floats over the page, so it closes as a menu does.
const openMenu = () => document.querySelector(".clock details[open]");
document.addEventListener("keydown", ({ key }) => {
  const menu = openMenu();
  if (key !== "Escape" || !menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});
document.addEventListener("click", ({ target }) => {
  if (!target.closest(".clock details")) openMenu()?.removeAttribute("open");
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button.copy");
  if (!button) return;
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

function refresh() {
  if (document.hidden || document.querySelector(".htmx-request")) return;
  if (unanswered) htmx.trigger(unanswered, "submit");
  else if (page.querySelector("[data-live]")) htmx.trigger(page, "refresh");
}

setInterval(refresh, REFRESH_MILLISECONDS);
document.addEventListener("visibilitychange", refresh);
document.body.dataset.connection = "live";
// Browsers offer the clipboard only on HTTPS and on loopback.
document.body.classList.toggle("can-copy", "clipboard" in navigator);
