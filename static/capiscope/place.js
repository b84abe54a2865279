// Keeps the reader's place while the page changes: what is being read stays where it is on the screen,
// and open rows and the focus follow their Machines.
"use strict";

// Rows that the reader has not opened, but that took in Machines from an open or focused row.
const followedMachines = new WeakMap();

const machinesIn = (row) => row.dataset.machines.split(" ");
const topOf = (element) => element.getBoundingClientRect().top;
const isShown = (element) => element.isConnected && element.checkVisibility();
const startsInSight = (element) => topOf(element) >= 0 && topOf(element) < innerHeight && isShown(element);

function isInSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight && isShown(element);
}

function withAncestors(element) {
  return element ? [element, ...withAncestors(element.parentElement)] : [];
}

// Runs `change`, which may add to the set that it is given the elements that it moves.
function keepPlace(change) {
  const focused = document.activeElement;
  const aroundFocus = withAncestors(focused);
  const rows = watchedRows(focused);
  const anchors = anchorsInSight(focused);
  const moved = new Set();
  change(moved);
  const successors = followMachines(rows);
  restoreFocus(focused, aroundFocus, successors);
  holdAnchor(anchors, moved, successors);
}

// Machines ------------------------------------------------------------------------------------------

function watchedRows(focused) {
  return [...document.querySelectorAll("details[data-machines]")]
    .filter((row) => row.open || row.contains(focused))
    .map((row) => ({ row, open: row.open, machines: followedMachines.get(row) ?? machinesIn(row) }));
}

// Opens the rows that now hold the Machines of open rows. Gives the successor of each row that lost them all.
function followMachines(watched) {
  const successors = new Map();
  if (!watched.length) return successors;
  const rowOf = new Map();
  for (const row of document.querySelectorAll("details[data-machines]")) {
    for (const machine of machinesIn(row)) rowOf.set(machine, row);
  }
  for (const { row, open, machines } of watched) {
    const holders = Map.groupBy(machines.filter((machine) => rowOf.has(machine)), (machine) => rowOf.get(machine));
    if (holders.size && !holders.has(row)) successors.set(row, [...holders.keys()][0]);
    if (successors.has(row) && followedMachines.delete(row)) row.open = false;
    for (const [holder, held] of holders) {
      if (holder === row) continue;
      if (!holder.open) followedMachines.set(holder, held);
      else followedMachines.get(holder)?.push(...held);
      holder.open ||= open;
    }
  }
  return successors;
}

document.addEventListener("click", ({ target }) => followedMachines.delete(target.closest("summary")?.parentElement));

// Focus ---------------------------------------------------------------------------------------------

function restoreFocus(focused, aroundFocus, successors) {
  const successor = aroundFocus.map((element) => successors.get(element)).find(Boolean);
  const heir = successor?.querySelector("summary") ?? (isShown(focused) ? focused : nearestTo(focused, aroundFocus));
  if (heir !== document.activeElement) heir.focus({ preventScroll: true });
}

// The same link elsewhere, or else what held the element, so that Tab goes on from there.
function nearestTo(lost, ancestors) {
  const holder = ancestors.find(isShown);
  const twin = lost.href && [...holder.querySelectorAll("a")].find((link) => link.href === lost.href && isShown(link));
  if (twin) return twin;
  if (holder.tabIndex < 0) holder.tabIndex = -1;
  return holder;
}

// Scrolling -----------------------------------------------------------------------------------------

// What may be being read, the likeliest first. Any of them can vanish with the change.
function anchorsInSight(focused) {
  const inUse = focused.matches("main :is(a, button, input, select, summary)") && isInSight(focused);
  const field = inUse && focused.matches("input, select");
  // At the very top, news should push the page down, and not arrive out of sight.
  if (scrollY === 0 && !field) return [];
  const chosen = [...document.querySelectorAll("main details[open]")].filter(isInSight);
  if (inUse) chosen.unshift(focused.closest("details[data-machines]") ?? focused);
  const parts = [...document.querySelectorAll("main :is([id], [data-key], h1, h2):not(svg *)")];
  const others = [...parts.filter(startsInSight), ...parts.filter(isInSight).reverse()];
  return [...chosen, ...others].map((element, rank) => ({ element, top: topOf(element), isChosen: rank < chosen.length }));
}

function holdAnchor(anchors, moved, successors) {
  for (const { element, top, isChosen } of anchors) {
    const anchor = successors.get(element) ?? element;
    // A row that is sorted elsewhere must not take the reader along, unless the reader chose that row.
    const hasLeft = !isChosen && withAncestors(anchor).some((each) => moved.has(each));
    if (isShown(anchor) && !hasLeft) return scrollToPlace(anchor, top);
  }
  document.getElementById("page").style.minHeight = "";
}

function scrollToPlace(anchor, top) {
  const page = document.getElementById("page");
  const shift = topOf(anchor) - top;
  const wanted = scrollY + shift;
  // A page that has shrunk could not be scrolled that far.
  page.style.minHeight = `${Math.ceil(wanted + innerHeight - page.offsetTop)}px`;
  if (Math.abs(shift) < 1) return;
  scrollTo(scrollX, wanted);
  // No page scrolls above its top, so a gap stands in for what has gone from above a field.
  if (wanted < 0 && anchor.matches("input, select")) anchor.closest("main > *").style.marginTop = `${-wanted}px`;
}

// On a small screen, a count's list is out of sight below the counts.
document.addEventListener("click", ({ target }) => {
  const link = target.closest("main .card a");
  const list = document.querySelector("main > .card[id]:has(> table, > .filters, > .empty)");
  if (!link || !list || link.hash || link.pathname !== location.pathname) return;
  if (topOf(link) < topOf(list) && topOf(list) + scrollY > innerHeight * 0.6) link.hash = list.id;
});
