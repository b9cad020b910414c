// Makes a report explorable. The page has all its content without this, and text is never parsed as HTML here.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function make(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// ---- Filters. reports/html/blocks.c writes the topics. The choices are kept in the address, so it can be shared.

const form = document.getElementById("filters");
const selects = all("select", form);

function passes(topic) {
  return topic.split(",").every((name, at) => !name || !selects[at].value || name === selects[at].value);
}

function applyFilters() {
  for (const part of all("[data-topics]")) part.hidden = !part.dataset.topics.split(" ").some(passes);
  // Whatever holds parts with topics goes when they all do, and a fold opens if a filter finds something in it.
  const filtering = selects.some((select) => select.value);
  for (const holder of all("main :is(section, article, details, .table):not([data-topics])")) {
    const parts = all("[data-topics]", holder);
    holder.hidden = parts.length > 0 && parts.every((part) => part.hidden);
    if (filtering && parts.length && holder.matches("section > details")) holder.open = true;
  }
  for (const link of all("nav a")) link.hidden = document.getElementById(link.hash.slice(1)).hidden;
  document.getElementById("nothing").hidden = !filtering || all("[data-topics]").some((part) => !part.hidden);
}

function rememberFilters() {
  const chosen = selects.filter((select) => select.value).map((select) => [select.name, select.selectedOptions[0].text]);
  const address = new URL(location);
  address.search = new URLSearchParams(chosen);
  try {
    history.replaceState(null, "", address);
  } catch {
    // Some browsers refuse this for a file, and the filters work without it.
  }
}

function setUpFilters() {
  const asked = new URLSearchParams(location.search);
  for (const select of selects)
    select.value = [...select.options].find((option) => option.text === asked.get(select.name))?.value ?? "";
  form.hidden = all("label", form).every((label) => label.hidden);
  form.addEventListener("change", () => {
    applyFilters();
    rememberFilters();
  });
  if (selects.some((select) => select.value)) applyFilters();
}

// ---- Tips on charts. reports/charts/chart_svg.h describes their data.

const labels = document.getElementById("labels").content.textContent.split("\n");
const tip = make("div", "", { id: "tip", role: "status" });
const ring = make("div", "", { id: "ring" });

function readPoints(plot) {
  const points = plot.dataset.points.trimEnd().split("\n").map((line) => {
    const [x, y, style, label, ...value] = line.split(" ");
    return { x: +x, y: +y, style, label: +label, value: value.join(" ") };
  });
  return points.sort((a, b) => a.x - b.x);
}

// It lists every curve that has a point with the same label.
function showTip(plot, points, point) {
  const values = points.filter((each) => each.label === point.label).map((each) => {
    const curve = plot.parentNode.querySelector(`.key .s${each.style}:not(:has(.shade))`)?.textContent;
    return make(each === point ? "b" : "span", curve ? `${curve}: ${each.value}` : each.value);
  });
  tip.replaceChildren(...values, make("span", labels[2 * point.label]), make("small", labels[2 * point.label + 1]));
  plot.append(ring, tip);
  Object.assign(ring.style, { left: `${point.x}%`, top: `${point.y}%` });
  const x = (plot.clientWidth * point.x) / 100, y = (plot.clientHeight * point.y) / 100;
  const left = Math.min(Math.max(x - tip.offsetWidth / 2, 0), plot.clientWidth - tip.offsetWidth);
  Object.assign(tip.style, { left: `${left}px`, top: `${point.y < 50 ? y + 14 : y - tip.offsetHeight - 14}px` });
}

function hideTip() {
  tip.remove();
  ring.remove();
}

// The distance across counts for more than the height, so that a pointer that moves along a line meets each point.
function nearest(plot, points, event) {
  const box = plot.getBoundingClientRect();
  const distances = points.map((point) =>
    Math.hypot(box.left + (box.width * point.x) / 100 - event.clientX, (box.top + (box.height * point.y) / 100 - event.clientY) / 20));
  return distances.indexOf(Math.min(...distances));
}

function setUpChart(plot) {
  let points, at;
  const show = (choose) => {
    points ??= readPoints(plot);
    at = Math.min(Math.max(choose(at ?? points.length - 1), 0), points.length - 1);
    showTip(plot, points, points[at]);
  };
  const point = (event) => show(() => nearest(plot, points, event));
  const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  Object.assign(plot, { tabIndex: 0, role: "group", ariaLabel: `${plot.firstChild.ariaLabel}. The arrow keys go through its points.` });
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTip());
  plot.addEventListener("focus", () => show((last) => last));
  plot.addEventListener("blur", () => plot.contains(tip) && hideTip());
  plot.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hideTip();
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    show((last) => last + moves[event.key]);
  });
}

// ---- A flame graph zooms to the box that is chosen, and back out when that is chosen again.

function setUpFlameGraph(graph) {
  const boxes = [...graph.children].map((element) => ({
    element, x: parseFloat(element.getAttribute("x")), width: parseFloat(element.getAttribute("width")),
  }));
  let zoomed;
  const zoom = (element) => {
    zoomed = element === zoomed?.element ? undefined : boxes.find((box) => box.element === element);
    const { x, width } = zoomed ?? { x: 0, width: 100 };
    for (const box of boxes) {
      const [from, to] = [box.x, box.x + box.width].map((edge) => Math.min(Math.max((100 * (edge - x)) / width, 0), 100));
      box.element.setAttribute("x", `${from}%`);
      box.element.setAttribute("width", `${to - from}%`);
      box.element.toggleAttribute("data-narrow", to - from < 2);
    }
  };
  graph.addEventListener("click", (event) => zoom(event.target.closest("svg")));
  graph.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === "Escape") zoom(event.key === "Enter" ? event.target : undefined);
  });
}

// ---- Commands, and links into folds.

function addCopyButton(command) {
  const button = make("button", "Copy", { type: "button" });
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(command.firstChild);
    try {
      await navigator.clipboard.writeText(command.firstChild.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
  command.append(button);
}

function openFoldAroundAnchor() {
  const target = document.getElementById(location.hash.slice(1)), fold = target?.closest("details");
  if (!fold || fold.open) return;
  fold.open = true;
  target.scrollIntoView();
}

setUpFilters();
all(".plot:not([data-points=''])").forEach(setUpChart);
all(".flame").forEach(setUpFlameGraph);
all(".command").forEach(addCopyButton);
addEventListener("hashchange", openFoldAroundAnchor);
openFoldAroundAnchor();
