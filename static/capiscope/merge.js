// Merges fresh HTML into the nodes that are already there, so that typed text, selections and open rows
// are never touched.
"use strict";

// A row without a key is known by what it links to.
const linkOf = (node) => node.matches?.("li, tr") && node.querySelector("a")?.getAttribute("href");
const keyOf = (node) =>
  node.id || node.dataset?.key || (node.nodeName === "OPTION" && node.value) || linkOf(node) || "";
const identityOf = (node) => `${node.nodeName} ${keyOf(node)}`;

// The reader decides which rows are open, and an element that holds the focus must stay able to.
const isReaders = (node, attribute) =>
  (attribute === "open" && node.nodeName === "DETAILS") ||
  (attribute === "tabindex" && node === document.activeElement);

function mergeNode(old, fresh, moved) {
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
  mergeChildren(old, fresh, moved);
}

// Adds to the set `moved` each element that is new, or has changed place among its siblings.
function mergeChildren(parent, fresh, moved) {
  const unclaimed = Map.groupBy(parent.childNodes, identityOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const old = unclaimed.get(identityOf(node))?.shift();
    if (old) mergeNode(old, node, moved);
    return old ?? node;
  });
  [...unclaimed.values()].flat().forEach((node) => node.remove());
  const staying = alreadyInOrder([...parent.children], wanted);
  let next = null;
  for (const node of wanted.reverse()) {
    if (!staying.has(node)) {
      if (node.parentNode !== parent || node.nextSibling !== next) parent.insertBefore(node, next);
      moved.add(node);
    }
    next = node;
  }
}

// The most elements that can stay where they are: a longest increasing subsequence of their places.
function alreadyInOrder(present, wanted) {
  const places = new Map(present.map((node, place) => [node, place]));
  const runs = [];
  for (const node of wanted.filter((each) => places.has(each))) {
    const longest = runs.findLastIndex((run) => places.get(run.node) < places.get(node));
    runs[longest + 1] = { node, before: runs[longest] };
  }
  const staying = new Set();
  for (let run = runs.at(-1); run; run = run.before) staying.add(run.node);
  return staying;
}
