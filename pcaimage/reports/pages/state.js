"use strict";

// What the reader has chosen lives in one object, which the address mirrors. Every control is set
// from it, so a reload, Back or a shared link can never leave them out of step with the picture.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const SAVE_DELAY = 200; // ms; browsers refuse an address that changes at every move of a drag

const state = {};
let render;
let saving;

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function showFigures(figures, alarming) {
  byId("figures").replaceChildren();
  for (const [name, value] of Object.entries(figures)) {
    const pair = add(byId("figures"), "div");
    add(pair, "dt", {}, name);
    add(pair, "dd", name === alarming ? { class: "alarm" } : {}, value);
  }
}

function save() {
  clearTimeout(saving);
  const spelled = (value) => (typeof value === "number" ? +value.toPrecision(7) : value);
  const pairs = Object.entries(state).map(([name, value]) => [name, spelled(value)]);
  history.replaceState(null, "", `#${new URLSearchParams(pairs)}`);
}

function saveSoon() {
  clearTimeout(saving);
  saving = setTimeout(save, SAVE_DELAY);
}

function choose(changes) {
  Object.assign(state, changes);
  render();
  save();
}

function start(defaults, renderAll) {
  const restore = () => {
    const saved = new URLSearchParams(location.hash.slice(1));
    for (const [name, usual] of Object.entries(defaults)) {
      const value = typeof usual === "number" ? parseFloat(saved.get(name)) : saved.get(name);
      state[name] = typeof value === "string" || Number.isFinite(value) ? value : usual;
    }
    render();
  };
  render = renderAll;
  window.onpageshow = window.onhashchange = restore;
  new ResizeObserver(() => render()).observe(document.querySelector("main"));
  byId("notes").textContent = data.notes.join("\n");
  restore();
}
