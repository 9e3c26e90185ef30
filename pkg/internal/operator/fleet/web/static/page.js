// Keeps the page up to date. What the user has chosen is in the URL's query, and the server renders the page for it.
"use strict";

const refreshPeriod = 2000;
// A hidden page goes on refreshing, because its title counts what needs attention.
const hiddenRefreshPeriod = 15000;
const patience = 10000;

const query = new URLSearchParams(location.search);
const filter = document.getElementById("filter");
let request, timer;
let lastUpdate = new Date();

// refresh fetches the page again. It uses XMLHttpRequest, which parses the answer itself, so that the
// Content-Security-Policy can forbid every way of turning a string into HTML.
function refresh(afterUpdate) {
  clearTimeout(timer);
  request?.abort();
  const current = (request = new XMLHttpRequest());
  current.open("GET", "./?" + query);
  current.responseType = "document";
  current.timeout = patience;
  current.onload = current.onerror = current.ontimeout = () => {
    timer = setTimeout(refresh, document.hidden ? hiddenRefreshPeriod : refreshPeriod);
    const answered = current.status === 200 && current.response !== null;
    document.getElementById("lost-command").hidden = answered;
    if (!answered) {
      const lostCluster = document.querySelector("#lost-cluster time")?.textContent;
      setText(document.getElementById("last-update"), lostCluster ?? lastUpdate.toLocaleString());
      document.title = "(offline) Nacelle fleet";
      return;
    }
    lastUpdate = new Date();
    update(current.response);
    afterUpdate?.();
  };
  current.send();
}

// setText leaves equal text alone, or a screen reader would announce it again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function update(fresh) {
  const focused = document.activeElement;
  const restoreScroll = markScroll(focused);
  document.title = fresh.title;
  for (const part of document.querySelectorAll("[data-live]")) patch(part, fresh.getElementById(part.id));
  if (!focused.isConnected) document.getElementById("planes-title").focus({ preventScroll: true });
  restoreScroll();
}

// patch makes a node equal to a fresh one. It keeps the nodes that both have, and with them the focus and the selection.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  // Children are matched by their ID, or else in the order of those with the same tag.
  const keyOf = (child) => (child.id ? "id " + child.id : child.nodeName);
  const unused = Map.groupBy(node.childNodes, keyOf);
  const children = Array.from(fresh.childNodes, (freshChild) => {
    const child = unused.get(keyOf(freshChild))?.shift();
    if (!child) return document.importNode(freshChild, true);
    patch(child, freshChild);
    return child;
  });
  for (const rest of unused.values()) for (const child of rest) child.remove();

  // Moving a node takes the focus from it, so the others move around the one that has it.
  let place = node.firstChild;
  for (const child of children) {
    if (child === place || child.contains(document.activeElement)) place = child.nextSibling;
    else node.insertBefore(child, place);
  }
}

// markScroll returns a function that scrolls so that what the user is looking at stays where it is now. That is the focused
// element if it is in view. Otherwise it is most of the rows in view, since any one of them may move far away.
function markScroll(focused) {
  const top = (element) => element.getBoundingClientRect().top;
  const isInView = (element) => top(element) < innerHeight && element.getBoundingClientRect().bottom > 0;
  if (scrollY === 0) return () => {};
  const holder = focused.closest("tbody") ?? focused;
  let marks = [holder];
  if (focused === document.body || !isInView(holder)) {
    marks = Array.from(document.querySelectorAll("#overview .card, tbody")).filter(isInView);
  }
  const before = marks.map(top);
  return () => {
    const shifts = marks.flatMap((mark, i) => (mark.isConnected ? [top(mark) - before[i]] : [])).sort((a, b) => a - b);
    if (shifts.length > 0) scrollBy(0, shifts[shifts.length >> 1]);
  };
}

function choose(name, value, afterUpdate) {
  if (value) query.set(name, value);
  else query.delete(name);
  apply(afterUpdate);
}

function apply(afterUpdate) {
  history.replaceState(null, "", query.size > 0 ? "?" + query : "./");
  refresh(afterUpdate);
}

// showTable scrolls to the table, unless its first rows are in view.
function showTable() {
  const table = document.querySelector(".planes");
  const top = table.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight - 200) table.scrollIntoView();
}

document.addEventListener("click", (event) => {
  // All of a row opens it, unless the click has selected text.
  const row = getSelection().isCollapsed ? event.target.closest("tr.row") : null;
  const button = event.target.closest("button") ?? row?.querySelector("button");
  if (!button) return;
  button.focus({ preventScroll: true });
  const { open, sort, tag } = button.dataset;
  if (open !== undefined) {
    if (query.has("open", open)) query.delete("open", open);
    else query.append("open", open);
    apply();
  } else if (sort !== undefined) {
    choose("sort", sort, showTable);
  } else {
    choose("only", tag, tag ? showTable : undefined);
  }
});

filter.addEventListener("input", () => choose("q", filter.value));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const rows = Array.from(document.querySelectorAll("tr.row button"));
  const at = rows.indexOf(event.target);
  const isAboveRows = event.target === filter || event.target.closest("thead, .toolbar") !== null;
  if (event.key === "/" && event.target !== filter) {
    filter.focus();
    filter.select();
  } else if (event.key === "Escape") {
    filter.value = "";
    query.delete("q");
    choose("only", "");
  } else if (event.key === "ArrowDown" && (at >= 0 || isAboveRows)) {
    rows[at + 1]?.focus();
  } else if (event.key === "ArrowUp" && at >= 0) {
    (rows[at - 1] ?? filter).focus();
  } else if (event.key === "Home" && at >= 0) {
    rows[0].focus();
  } else if (event.key === "End" && at >= 0) {
    rows.at(-1).focus();
  } else {
    return;
  }
  event.preventDefault();
});

// The table's headings stick below the banners, whose height depends on their text.
const banners = document.querySelector(".banners");
new ResizeObserver(() => document.documentElement.style.setProperty("--banners", banners.offsetHeight + "px")).observe(banners);

document.addEventListener("visibilitychange", () => document.hidden || refresh());
timer = setTimeout(refresh, refreshPeriod);
