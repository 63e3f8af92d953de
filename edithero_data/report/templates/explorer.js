"use strict";
// The chain explorer. Text reaches the page only through text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const PAGE = 100;
let limit = PAGE;
let current = null;

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const shown = (value) => (value == null ? "–" : value.toFixed(2));
const link = (turn) => `#turn=${encodeURIComponent(turn.chain).replaceAll("%2F", "/")}/${turn.turn}`;
const ranking = () => data.rankings[$("method").selectedIndex];
const rowByLink = new Map(data.turns.map((turn, row) => [link(turn), row]));

function listed() {
  const order = $("sort").value === "chain" ? [...data.turns.keys()] : ranking()[$("sort").value];
  const words = $("search").value.toLowerCase();
  return order.filter((row) => {
    const turn = data.turns[row];
    if ($("op").value && turn.op !== $("op").value) return false;
    if ($("pictured").checked && !turn.truth) return false;
    return `${turn.chain} ${turn.instruction}`.toLowerCase().includes(words);
  });
}

function drawList() {
  const rows = listed();
  const items = rows.slice(0, limit).map((row) => {
    const turn = data.turns[row];
    return make(
      "a", { href: link(turn) },
      make("span", {}, turn.chain),
      make("b", {}, shown(ranking().scores[row])),
      make("span", { class: "muted" }, `${turn.turn}. ${turn.instruction}`),
    );
  });
  if (rows.length > limit) {
    items.push(make("button", {}, "Show more"));
    items.at(-1).onclick = () => { limit += 5 * PAGE; drawList(); };
  }
  $("turns").replaceChildren(...items);
  $("count").textContent = `${rows.length.toLocaleString("en")} of ${data.turns.length.toLocaleString("en")} turns`;
  markCurrent();
}

function markCurrent() {
  const address = current == null ? null : link(data.turns[current]);
  for (const item of $("turns").children) {
    if (address && item.getAttribute("href") === address) item.setAttribute("aria-current", "true");
    else item.removeAttribute("aria-current");
  }
}

function pair(pictures, labels) {
  const figures = (pictures ?? []).map((picture, i) => picture != null && make(
    "figure", {}, make("img", { src: data.pictures[picture], alt: labels[i] }), make("figcaption", {}, labels[i]),
  ));
  return make("div", { class: "pair" }, figures);
}

function methodCard(method, row) {
  const output = method.turns[row];
  const scores = data.labels.map((label, i) => output.scores[i] != null && make(
    "div", {}, make("dt", {}, label), make("dd", {}, shown(output.scores[i])),
  ));
  return make(
    "div", { class: "card" }, make("h4", {}, method.name), pair(output.pictures, ["Output", "Changes"]),
    make("dl", { class: "scores" }, scores),
    output.problem ? make("p", { class: "bad" }, output.problem) : null,
    output.note ? make("p", { class: "muted" }, output.note) : null,
  );
}

function drawTurn(row) {
  current = row;
  const turn = data.turns[row];
  const steps = [];
  for (let step = row - turn.turn + 1; data.turns[step]?.chain === turn.chain; step++) {
    const score = ranking().scores[step];
    steps.push(make("a", {
      href: link(data.turns[step]), title: `${data.turns[step].instruction} (${shown(score)})`,
      style: `--score: ${100 * (score ?? 0)}%`, "aria-current": step === row ? "true" : null,
    }, data.turns[step].turn));
  }
  const truth = make(
    "div", { class: "card" }, make("h4", {}, "Ground truth"),
    turn.truth ? pair(turn.truth, ["Before", "Target"]) : make("p", { class: "muted" }, turn.note ?? data.unpictured),
  );
  $("turn").replaceChildren(
    make("p", { class: "muted" }, `${turn.chain} · turn ${turn.turn} of ${steps.length} · ${turn.op} · `,
      make("a", { href: link(turn) }, "link to this turn")),
    make("h3", {}, turn.instruction),
    make("div", { class: "steps" }, steps),
    turn.truth ? $("kinds").content.cloneNode(true) : "",
    make("div", { class: "cards" }, truth, data.methods.map((method) => methodCard(method, row))),
  );
  markCurrent();
}

function followLink() {
  if (!location.hash.startsWith("#turn=")) return;
  const row = rowByLink.get(location.hash);
  if (row == null) $("turn").replaceChildren(make("p", { class: "notice" }, "This report has no such turn."));
  else drawTurn(row);
  const top = $("detail").getBoundingClientRect().top;
  if (top < 0 || top > innerHeight / 2) $("detail").scrollIntoView();
}

function refresh() {
  limit = PAGE;
  drawList();
  $("turns").scrollTop = 0;
  const [first] = listed();
  if (first != null) drawTurn(first);
}

for (const id of ["sort", "method", "op", "pictured", "search"]) {
  $(id).addEventListener("input", () => {
    refresh();
    history.replaceState(null, "", current == null ? "#explorer" : link(data.turns[current]));
  });
}
addEventListener("hashchange", followLink);
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const busy = event.altKey || event.metaKey || event.ctrlKey || event.target.matches("input, select, .scroll");
  if (!step || busy || current == null || $("detail").getBoundingClientRect().top > innerHeight) return;
  const next = data.turns[current + step];
  if (next?.chain === data.turns[current].chain) location.hash = link(next);
});
refresh();
followLink();
