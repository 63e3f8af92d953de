import { Orbit, load } from "./orbit.js";

const $ = (id) => document.getElementById(id);
const MARKS = { open: "", accepted: " ✓", flagged: " ⚑" };

let chains = []; // progress on every chain
let chain = null; // the one on show
let turn = 1;
let busy = false;

const orbit = new Orbit($("orbit"), (side, view) => picture(side, view, 560));

function picture(side, view, size) {
  const outline = $("outline").ariaPressed;
  const query = { chain: chain.progress.id, version: chain.version, turn, side, outline, size, ...view };
  return `picture?${new URLSearchParams(query)}`;
}

const fixedView = (view) => ({ azimuth: chain.azimuth + 90 * view, elevation: chain.elevation, zoom: 1 });

// Strings among the children become text nodes, so nothing from a dataset is ever read as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}

async function ask(address, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, body && post).catch(() => {
    throw new Error("The review server does not answer. Run edithero review again; your earlier actions are saved.");
  });
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// Keys pressed meanwhile are ignored, so that nobody accepts a turn that was not yet on show.
async function work(job) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  say("error", "");
  try {
    await job();
  } catch (error) {
    say("error", error.message);
  }
  document.body.ariaBusy = busy = false;
}

const fetchChain = (id) => ask(`chain?${new URLSearchParams({ chain: id })}`);

async function open(id, wanted) {
  chain = await fetchChain(id);
  turn = wanted || chain.turns.findIndex((each) => each.status !== "accepted") + 1;
  Object.assign(orbit.view, fixedView(0));
  $("saved").textContent = "";
  show();
}

function act(action, values = {}, then = () => {}) {
  return work(async () => {
    const id = chain.progress.id;
    $("saved").textContent = "Saving…";
    try {
      chain = await ask("action", { chain: id, revision: chain.revision, action, arguments: values });
    } catch (error) {
      $("saved").textContent = "Not saved";
      chain = await fetchChain(id);
      show();
      throw error;
    }
    $("saved").textContent = "Saved";
    document.activeElement.blur();
    then();
    show();
  });
}

function goTo(number) {
  if (busy) return;
  turn = number;
  say("error", "");
  show();
}

const listed = () => chains.filter(({ id }) => id.toLowerCase().includes($("filter").value.trim().toLowerCase()));

function stepChain(by) {
  const shown = listed();
  const next = shown[shown.findIndex(({ id }) => id === chain.progress.id) + by];
  if (next) work(() => open(next.id));
}

function showChains() {
  chains = chains.map((each) => (each.id === chain.progress.id ? chain.progress : each));
  $("total").textContent = `${chains.filter((each) => each.reviewed).length} of ${chains.length} chains reviewed`;
  const rows = listed().map(({ id, turns, accepted, flagged, draft, reviewed }) => {
    const mark = draft ? "! " : flagged ? "⚑ " : reviewed ? "✓ " : "";
    const className = draft || flagged ? "bad" : reviewed ? "good" : "muted";
    return element(
      "button",
      { title: id, ariaPressed: id === chain.progress.id, onclick: () => work(() => open(id)) },
      element("span", {}, id),
      element("span", { className }, `${mark}${accepted}/${turns}`),
    );
  });
  $("chains").replaceChildren(...rows);
  $("chains").querySelector('[aria-pressed="true"]')?.scrollIntoView({ block: "nearest" });
}

function showTurns() {
  const buttons = chain.turns.map(({ status, problems, instruction }, index) => {
    const look = { className: problems.length ? "failing" : status, title: instruction, ariaPressed: index + 1 === turn };
    const label = `${index + 1}${problems.length ? " !" : MARKS[status]}`;
    return element("button", { ...look, onclick: () => goTo(index + 1) }, label);
  });
  $("turns").replaceChildren(...buttons);
}

function showRepairs({ movable, candidates }) {
  $("placing").disabled = !movable;
  $("swapping").hidden = !candidates.length;
  const buttons = candidates.map((phrase, index) => {
    const query = new URLSearchParams({ chain: chain.progress.id, version: chain.version, turn, index });
    const image = element("img", { src: `candidate?${query}`, alt: "" });
    const key = String(index + 5); // 0 to 3 are the views
    const button = element("button", { onclick: () => act("swap", { turn, index }) }, image, `${phrase} `);
    button.append(element("kbd", {}, key));
    button.dataset.key = key;
    return button;
  });
  $("candidates").replaceChildren(...buttons);
  const slots = chain.slots.map(({ name, noun }) => {
    const called = element("span", { className: "muted" }, name === noun ? "" : ` ${noun}`);
    return element("label", {}, element("input", { type: "checkbox", value: name }), ` ${name}`, called);
  });
  $("slots").replaceChildren(...slots);
  showNaming();
}

const ticked = () => [...$("slots").querySelectorAll(":checked")].map((box) => box.value);

function showNaming() {
  $("name").textContent = ticked().length > 1 ? "Merge" : "Rename";
  $("name").disabled = !ticked().length;
}

function show() {
  turn = Math.min(Math.max(turn, 1), chain.turns.length);
  const current = chain.turns[turn - 1];
  const { id, reviewed, draft, accepted, turns } = chain.progress;
  history.replaceState(null, "", `#${new URLSearchParams({ chain: id, turn })}`);
  $("chain").textContent = id;
  $("standing").textContent = draft
    ? "draft: not in the dataset until every check passes"
    : reviewed ? "reviewed" : `${accepted} of ${turns} turns accepted`;
  $("standing").className = `tag ${draft ? "bad" : reviewed ? "good" : ""}`;
  $("op").textContent = current.op;
  $("instruction").value = current.instruction;
  $("reword").hidden = true;
  $("note").value = current.note;
  $("noting").hidden = current.status !== "flagged";
  say("problems", current.problems.length ? `Fails: ${current.problems.join("; ")}.` : "");
  $("accept").disabled = current.problems.length > 0;
  $("undo").disabled = !chain.undo;
  $("undone").textContent = `Undo ${chain.undo?.action ?? ""}`;
  showChains();
  showTurns();
  showRepairs(current);
  orbit.look();
  for (const image of $("views").querySelectorAll("img")) {
    load(image, picture(image.dataset.side, fixedView(image.parentElement.dataset.view), 280));
  }
}

function adjust(kind, axis, sign) {
  const [shift, rotate, scale] = $("step").value.split(" ").map(Number);
  const value = kind === "scale" ? scale ** sign : orbit.axes[axis].map((x) => x * sign * { shift, rotate }[kind]);
  act("adjust", { turn, [kind]: value });
}

const clicks = {
  accept: () => orbit.upToDate && act("accept", { turn }, () => (turn += 1)),
  flag: () => act("flag", { turn, note: $("note").value }),
  edit: () => $("instruction").focus(),
  drop: () => act("drop", { turn }),
  undo: () => {
    const undone = chain.undo.turn;
    act("undo", {}, () => (turn = undone));
  },
  previous: () => goTo(turn - 1),
  next: () => goTo(turn + 1),
  above: () => stepChain(-1),
  below: () => stepChain(1),
  outline: () => {
    $("outline").ariaPressed = $("outline").ariaPressed !== "true";
    show();
  },
};
for (const [id, click] of Object.entries(clicks)) $(id).onclick = click;

for (const [less, more, kind, axis] of [
  ["left", "right", "shift", "right"],
  ["farther", "nearer", "shift", "near"],
  ["down", "up", "shift", "up"],
  ["spin-left", "spin-right", "rotate", "up"],
  ["tilt-right", "tilt-left", "rotate", "near"],
  ["smaller", "larger", "scale"],
]) {
  $(less).onclick = () => adjust(kind, axis, -1);
  $(more).onclick = () => adjust(kind, axis, 1);
}
for (const button of $("views").children) button.onclick = () => orbit.look(fixedView(button.dataset.view));

const submits = {
  wording: () => act("reword", { turn, text: $("instruction").value }),
  noting: clicks.flag,
  naming: () => {
    const slots = ticked();
    const noun = $("noun").value;
    const clear = () => ($("noun").value = "");
    slots.length > 1 ? act("merge", { slots, noun }, clear) : act("rename", { slot: slots[0], noun }, clear);
  },
};
for (const [id, submit] of Object.entries(submits)) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
}
$("instruction").oninput = () => ($("reword").hidden = false);
$("filter").oninput = showChains;
$("slots").onchange = showNaming;
$("step").onchange = () => $("step").blur();

document.onkeydown = (event) => {
  if (event.key === "Escape") {
    document.activeElement.blur();
    show();
  }
  const typing = event.target.matches('input:not([type="checkbox"]), select');
  // A held key must not accept or drop a run of turns unseen.
  const held = event.repeat && !event.key.startsWith("Arrow");
  if (typing || held || event.ctrlKey || event.metaKey || event.altKey) return;
  const buttons = [...document.querySelectorAll("[data-key]")];
  const button = buttons.find((each) => each.dataset.key === event.key);
  if (!button) return;
  event.preventDefault();
  button.click();
};

work(async () => {
  chains = await ask("chains");
  const place = new URLSearchParams(location.hash.slice(1));
  const linked = chains.find(({ id }) => id === place.get("chain"));
  const first = linked ?? chains.find((each) => !each.reviewed) ?? chains[0];
  await open(first.id, linked && parseInt(place.get("turn")));
});
