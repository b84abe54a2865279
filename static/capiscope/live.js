// Keeps a page current. htmx fetches it again, and the answer is merged into the nodes that are already
// there, so focus, typed text, selections, scroll positions and open rows are never touched.
"use strict";

const page = document.getElementById("page");
const REFRESH_MILLISECONDS = 5000;
let updatedAt = new Date();
let typingIn = null;
// Filters that were changed while the server did not answer. They are sent again in place of a refresh.
let unanswered = null;

const keyOf = (node) => node.id || node.dataset?.key || (node.nodeName === "OPTION" && node.value) || "";
const isAlike = (a, b) => a.nodeName === b.nodeName && keyOf(a) === keyOf(b);
// The reader decides which rows are open.
const isReaders = (node, attribute) => node.nodeName === "DETAILS" && attribute === "open";

function mergeNode(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isReaders(old, name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isReaders(old, name)) old.setAttribute(name, value);
  }
  mergeChildren(old, fresh);
}

function mergeChildren(parent, fresh) {
  const unclaimed = [...parent.childNodes];
  const wanted = [...fresh.childNodes].map((node) => {
    const index = unclaimed.findIndex((old) => isAlike(old, node));
    if (index < 0) return node;
    const [old] = unclaimed.splice(index, 1);
    mergeNode(old, node);
    return old;
  });
  unclaimed.forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

htmx.defineExtension("merge", {
  handleSwap(style, target, fragment) {
    if (style !== "merge") return false;
    const focused = document.activeElement;
    mergeChildren(target, fragment);
    // A row that changes place loses the focus.
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
    return [...target.children];
  },
});

function showConnection(state) {
  if (state === "live") updatedAt = new Date();
  if (document.body.dataset.connection === state) return;
  document.body.dataset.connection = state;
  const notice = document.getElementById(`connection-${state}`)?.content.cloneNode(true);
  notice?.querySelector("time").append(updatedAt.toLocaleTimeString());
  document.getElementById("connection").replaceChildren(notice ?? "");
}

// What does not come from one of our pages, such as a proxy's sign-in form, is never shown as data.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  detail.shouldSwap = detail.xhr.getResponseHeader("Capiscope-Fragment") !== null;
  detail.isError = false;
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
  // oauth2-proxy answers 401, and does not redirect, only to a client that accepts JSON.
  detail.headers.Accept = "text/html, application/json";
  // htmx would scroll to the anchor again with every refresh.
  detail.path = detail.path.split("#")[0];
  const filled = [...detail.formData].filter(([, value]) => value !== "");
  for (const name of new Set(detail.formData.keys())) detail.formData.delete(name);
  for (const [name, value] of filled) detail.formData.append(name, value);
});

// A word typed into a field is one step for Back, not one for each letter.
document.addEventListener("htmx:beforeHistoryUpdate", ({ detail }) => {
  const field = detail.requestConfig.triggeringEvent?.target;
  const isSameView = detail.history.path === location.pathname + location.search;
  if (isSameView || (field === typingIn && field.matches("input"))) detail.history.type = "replace";
  typingIn = field;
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
