"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const runs = JSON.parse(byId("runs").textContent);
const STATES = ["visited", "taken", "active"];

// Every drawn element and flow by its id, with its file and the classes that the overview gives it.
const groups = new Map();
for (const figure of all("figure")) {
  for (const node of all("[data-id]", figure)) {
    if (!groups.has(node.dataset.id)) groups.set(node.dataset.id, []);
    groups.get(node.dataset.id).push({ node, file: figure.dataset.file, overview: node.getAttribute("class") });
  }
}

let frames = [];
let step = 0;
let zoom = 1;

function find(ref) {
  const [file, id] = Array.isArray(ref) ? ref : ["", ref];
  return (groups.get(id) ?? []).filter((group) => !file || group.file === file).map((group) => group.node);
}

function make(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function reveal(node) {
  node?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function openRun(index) {
  const run = runs[index];
  frames = run?.frames ?? [];
  document.body.classList.toggle("stepping", Boolean(run));
  for (const choice of all(".choice")) choice.setAttribute("aria-current", Number(choice.dataset.run) === index);
  for (const { node, overview } of [...groups.values()].flat()) node.setAttribute("class", overview);
  byId("player").hidden = !run;
  if (!run) return;
  byId("run-name").textContent = run.name;
  byId("failure").textContent = run.failure ?? "";
  byId("steps").replaceChildren();
  frames.forEach((frame, number) => byId("steps").append(stepItem(frame, number)));
  byId("slider").max = Math.max(frames.length - 1, 0);
  showStep(frames.length - 1);
  if (run.failure) reveal(byId("run-name"));
}

function stepItem(frame, number) {
  const button = make("button", make("small", String(number + 1)), make("span", frame.caption), make("small", frame.time));
  button.tabIndex = -1;
  button.onclick = () => showStep(number);
  return make("li", button);
}

function showStep(number) {
  step = Math.min(Math.max(number, 0), frames.length - 1);
  byId("slider").value = step;
  byId("position").textContent = `Step ${step + 1} of ${frames.length}`;
  byId("previous").setAttribute("aria-disabled", step <= 0);
  byId("next").setAttribute("aria-disabled", step === frames.length - 1);
  const buttons = all("#steps button");
  buttons.forEach((button, index) => button.setAttribute("aria-current", index === step));
  reveal(buttons[step]);
  paintPath();
  listVariables();
}

function paintPath() {
  for (const { node } of [...groups.values()].flat()) node.classList.remove(...STATES);
  if (step < 0) return;
  const { taken, active } = frames[step];
  const mark = (refs, state) => refs.flatMap(find).forEach((node) => node.classList.add(state));
  for (const frame of frames.slice(0, step + 1)) mark(frame.taken, "visited");
  mark(taken, "taken");
  mark(active, "active");
  reveal([...taken, ...active].flatMap(find).at(-1));
}

function listVariables() {
  const before = new Map(frames.slice(0, Math.max(step, 0)).flatMap((frame) => frame.changes));
  const now = new Map([...before, ...(frames[step]?.changes ?? [])]);
  const names = [...now.keys()].filter((name) => (now.get(name) ?? before.get(name) ?? null) !== null).sort();
  byId("variables").replaceChildren(...names.map((name) => variableRow(name, before.get(name) ?? null, now.get(name))));
}

function variableRow(name, old, value) {
  const written = frames[step].changes.some(([changed]) => changed === name);
  const change = !written ? "" : old === null ? "added" : value === null ? "removed" : "changed";
  const was = written && old !== null ? [make("del", old)] : [];
  const row = make("tr", make("th", name), make("td", ...was, value ?? ""), make("td", change));
  row.className = change;
  return row;
}

function locate(button) {
  const nodes = find([button.dataset.file, button.dataset.target]);
  for (const node of all(".located")) node.classList.remove("located");
  for (const node of nodes) node.classList.add("located");
  nodes[0]?.scrollIntoView({ block: "center", inline: "center" });
}

// At zoom 1 a diagram fits the window's width, but is not blown up past its own size by much.
function setZoom(factor) {
  zoom = Math.min(Math.max(factor, 0.2), 40);
  const room = byId("canvas").clientWidth - 44;
  for (const svg of all("figure svg")) {
    svg.style.width = `${Math.min(room, svg.viewBox.baseVal.width * 1.15) * zoom}px`;
  }
}

const actions = {
  previous: () => showStep(step - 1),
  next: () => showStep(step + 1),
  "zoom-in": () => setZoom(zoom * 1.25),
  "zoom-out": () => setZoom(zoom / 1.25),
  "zoom-fit": () => setZoom(1),
};
const zoomKeys = { "+": actions["zoom-in"], "=": actions["zoom-in"], "-": actions["zoom-out"], 0: actions["zoom-fit"] };
const stepKeys = {
  ArrowLeft: actions.previous,
  ArrowRight: actions.next,
  Home: () => showStep(0),
  End: () => showStep(frames.length),
};

document.onkeydown = (event) => {
  // In the canvas, the arrows go on scrolling.
  const stepping = frames.length > 0 && event.target !== byId("canvas");
  const action = zoomKeys[event.key] ?? (stepping && stepKeys[event.key]);
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
for (const choice of all(".choice")) choice.onclick = () => openRun(Number(choice.dataset.run));
for (const button of all(".locator")) {
  const [node] = find([button.dataset.file, button.dataset.target]);
  const name = node?.matches(".bpmn-element") && all("tspan", node).map((line) => line.textContent).join(" ");
  button.title = `${button.dataset.file} ${button.dataset.target}`.trim();
  button.textContent = name || button.dataset.target;
  button.onclick = () => locate(button);
}
byId("slider").oninput = (event) => showStep(Number(event.target.value));
window.onresize = () => setZoom(zoom);

setZoom(1);
openRun(Number(document.body.dataset.opening));
