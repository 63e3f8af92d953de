// The chain explorer. The address holds its whole state, and text reaches the page only through text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const viewer = new Viewer($("stage"), data.colors);
const DEFAULTS = { turn: "", method: "", sort: "worst", op: "", search: "", pictured: "" };
const CONTROLS = ["method", "sort", "op", "search", "pictured"];
const PAGE = 100;
const nameOf = (turn) => `${turn.chain}/${turn.turn}`;
const rowByName = new Map(data.turns.map((turn, row) => [nameOf(turn), row]));
let state = DEFAULTS;
let limit = PAGE;
viewer.pose.turned = 90 * data.view;

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

const shown = (value) => (value == null ? "–" : value.toFixed(2));
const breakable = (text) => text.split(/(?<=\S{6}[_/:])/).flatMap((piece) => [piece, make("wbr", {})]);
const methodIndex = () => data.methods.findIndex((method) => method.name === state.method); // -1: all of them
const ranking = () => data.rankings[methodIndex() + 1];

function link(change) {
  const fields = Object.entries({ ...state, ...change }).filter(([name, value]) => value !== DEFAULTS[name]);
  return `#${fields.map(([name, value]) => `${name}=${encodeURIComponent(value).replaceAll("%2F", "/")}`).join("&")}`;
}

function listed() {
  const order = state.sort === "chain" ? [...data.turns.keys()] : ranking()[state.sort];
  const words = state.search.toLowerCase().trim();
  const methods = methodIndex() < 0 ? data.methods : [data.methods[methodIndex()]];
  return order.filter((row) => {
    const turn = data.turns[row];
    if ((state.op && turn.op !== state.op) || (state.pictured && !turn.pictures)) return false;
    const verdicts = methods.map((method) => method.turns[row].verdict);
    return [nameOf(turn), turn.instruction, ...verdicts].some((text) => text.toLowerCase().includes(words));
  });
}

function drawList(rows) {
  const items = rows.slice(0, limit).map((row) => {
    const turn = data.turns[row];
    return make(
      "a", { href: link({ turn: nameOf(turn) }), "aria-current": nameOf(turn) === state.turn ? "true" : null },
      make("span", {}, turn.chain, !turn.pictures && make("i", { class: "muted" }, " no pictures")),
      make("b", {}, shown(ranking().scores[row])),
      make("span", { class: "muted" }, `${turn.turn}. ${turn.instruction}`),
    );
  });
  if (rows.length > limit) {
    items.push(make("button", {}, "Show more"));
    items.at(-1).onclick = () => { limit += 5 * PAGE; drawList(rows); };
  }
  const hadFocus = $("turns").contains(document.activeElement);
  $("turns").replaceChildren(...items);
  if (hadFocus) $("turns").querySelector("[aria-current]")?.focus({ preventScroll: true });
  $("count").textContent = `${rows.length.toLocaleString("en")} of ${data.turns.length.toLocaleString("en")} turns`;
}

// Only the list scrolls. scrollIntoView would move the page too.
function revealInList() {
  const list = $("turns");
  const item = list.querySelector("[aria-current]");
  if (item) list.scrollTop = Math.min(Math.max(list.scrollTop, item.offsetTop + item.offsetHeight - list.clientHeight), item.offsetTop);
}

function scoreList(attempt, from, to) {
  const items = data.labels.map((label, i) => i >= from && i < to && attempt.scores[i] != null && make(
    "div", {}, make("dt", {}, label), make("dd", {}, shown(attempt.scores[i])),
  ));
  return make("dl", { class: "scores" }, items);
}

function outcome(index, row) {
  const { verdict } = data.methods[index].turns[row];
  const tone = /^(nearly )?right(:|$)/.test(verdict) ? "good" : "bad";
  return [make("b", {}, shown(data.rankings[index + 1].scores[row])), " ", make("span", { class: `verdict ${tone}` }, verdict)];
}

const remarks = ({ problem, note }) => [
  problem ? make("p", { class: "bad" }, problem) : null, note ? make("p", { class: "muted" }, note) : null,
];
const title = ({ name, seed }) => [...breakable(name), seed == null ? "" : ` (seed ${seed})`];

function methodCard(method, index, row) {
  const attempt = method.turns[row];
  const captions = ["Output", `Changes, view ${data.view}`, `Changes, view ${data.turns[row].side}`];
  const figures = (attempt.pictures ?? []).slice(1).map((picture, i) => picture != null && make(
    "figure", {}, make("img", { src: pictures[picture], alt: captions[i] }), make("figcaption", {}, captions[i]),
  ));
  const address = link({ method: method.name });
  return make(
    "div", { class: "card" }, make("h4", {}, make("a", { href: address }, title(method))), make("p", {}, outcome(index, row)),
    make("a", { class: "stills", href: address, tabindex: -1 }, figures), scoreList(attempt, 0, data.headline), remarks(attempt),
  );
}

function drawStage(row) {
  const turn = data.turns[row];
  const index = Math.max(methodIndex(), 0);
  const attempt = data.methods[index].turns[row];
  const tabs = data.methods.map((method, i) => make(
    "a", { href: link({ method: method.name }), "aria-current": i === index ? "true" : null }, title(method),
  ));
  $("tabs").replaceChildren(...tabs);
  $("outcome").replaceChildren(...outcome(index, row));
  const [input, output, changes] = attempt.pictures ?? [];
  [input, output, turn.pictures?.[1], changes].forEach((picture, i) => {
    const image = $("stage").querySelectorAll("img")[i];
    image.hidden = picture == null;
    if (picture != null) image.src = pictures[picture];
  });
  const [inputModel, outputModel, ...marks] = attempt.models ?? [null, null, null, null, null];
  viewer.show(turn.view, turn.model && [inputModel, outputModel, turn.model, ...marks], data.scripts[turn.chain]);
  $("drawn").hidden = !turn.pictures;
  $("tools").hidden = !turn.model;
  const lacking = turn.pictures ? "This turn's 3D models are" : "This turn's pictures are";
  $("absent").hidden = Boolean(turn.model);
  $("absent").textContent = turn.note ?? `${lacking} not in this page. To get them, make the report with --chain ${turn.chain} or --all.`;
  const details = [scoreList(attempt, 0, data.headline), scoreList(attempt, data.headline, Infinity), ...remarks(attempt)];
  $("scores").replaceChildren(...details.filter(Boolean));
}

function drawTurn(row) {
  $("turn").hidden = row == null;
  $("missing").hidden = row != null;
  if (row == null) return;
  const turn = data.turns[row];
  const steps = [];
  for (let step = row - turn.turn + 1; data.turns[step]?.chain === turn.chain; step++) {
    const score = ranking().scores[step];
    steps.push(make("a", {
      href: link({ turn: nameOf(data.turns[step]) }), title: `${data.turns[step].instruction} (${shown(score)})`,
      style: `--score: ${100 * (score ?? 0)}%`, "aria-current": step === row ? "true" : null,
    }, data.turns[step].turn));
  }
  $("where").textContent = `${turn.chain} · turn ${turn.turn} of ${steps.length} · ${turn.op}`;
  $("permalink").href = link({ method: data.methods[Math.max(methodIndex(), 0)].name });
  $("instruction").textContent = turn.instruction;
  $("steps").replaceChildren(...steps);
  drawStage(row);
  $("cards").replaceChildren(...data.methods.map((method, index) => methodCard(method, index, row)));
}

// The controls, the list and the turn are all drawn from the state, so they cannot disagree.
function draw(next) {
  const relisted = CONTROLS.some((name) => next[name] !== state[name]);
  state = { ...next };
  for (const name of ["method", "sort", "op"]) {
    if (![...$(name).options].some((option) => option.value === state[name])) state[name] = DEFAULTS[name];
    $(name).value = state[name];
  }
  $("search").value = state.search;
  $("pictured").checked = Boolean(state.pictured);
  const rows = listed();
  // A search shows its first match. Otherwise the first turn with pictures says most.
  const first = (state.search ? null : rows.find((row) => data.turns[row].pictures)) ?? rows[0];
  if (!state.turn && first != null) state.turn = nameOf(data.turns[first]);
  if (relisted) limit = PAGE;
  drawList(rows);
  if (relisted) $("turns").scrollTop = 0;
  revealInList();
  drawTurn(rowByName.get(state.turn));
}

function go(change, replace = false) {
  draw({ ...state, ...change });
  history[replace ? "replaceState" : "pushState"](null, "", link({}));
}

function revealStage() {
  const { top, bottom } = $($("turn").hidden ? "missing" : "chosen").getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) $("detail").scrollIntoView();
}

function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const ours = location.hash.includes("=");
  const next = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, fields.get(name) ?? DEFAULTS[name]]));
  draw(location.hash && !ours ? state : next); // a link to a section leaves the explorer as it is
  if (ours) revealStage();
}

for (const name of CONTROLS) {
  $(name).addEventListener("input", ({ target }) => {
    const value = name === "pictured" ? (target.checked ? "yes" : "") : target.value;
    go({ [name]: value, turn: "" }, name === "search" && state.search !== "");
    if (name === "method") revealStage();
  });
}
// Stepping through a chain leaves the page where it is.
$("steps").addEventListener("click", (event) => {
  if (!event.target.matches("a") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go({ turn: `${data.turns[rowByName.get(state.turn)].chain}/${event.target.textContent}` });
});
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const busy = event.altKey || event.metaKey || event.ctrlKey || event.target.matches("#search, .scroll");
  const { top, bottom } = $("explorer").getBoundingClientRect();
  const row = rowByName.get(state.turn);
  if (!step || busy || row == null || top > innerHeight || bottom < 0) return;
  event.preventDefault(); // a menu that has the focus would change too; it keeps the up and down keys
  const next = data.turns[row + step];
  if (next?.chain === data.turns[row].chain) go({ turn: nameOf(next) });
});
for (const button of $("tools").querySelectorAll("[data-view]")) {
  button.onclick = () => viewer.look({ turned: 90 * button.dataset.view, raised: 0, zoom: 1 });
}
$("closer").onclick = () => viewer.zoom(1.3);
$("farther").onclick = () => viewer.zoom(1 / 1.3);
$("on-edit").onclick = ({ target }) => {
  viewer.look({ onEdit: !viewer.pose.onEdit, zoom: 1 });
  target.setAttribute("aria-pressed", viewer.pose.onEdit);
};
addEventListener("hashchange", followAddress);
followAddress();
