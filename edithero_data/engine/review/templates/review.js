// Keys and clicks act on the turn that is on show. They are saved in order, and the page does not wait for that.

import { ChainList } from "./chains.js";
import { $, element, say } from "./dom.js";
import { Orbit, load } from "./orbit.js";
import { Queue, ask } from "./saving.js";

const SIGNS = { open: "", accepted: " ✓", flagged: " ⚑" };
const TEXT_INPUTS = "textarea, select, input";
const FIELDS = { instruction: "reword", note: "note" }; // each text field, and the action that saves it

const known = new Map(); // each chain that has been opened, as the server last described it
const typed = new Map(); // text that the server does not have yet, by `address`
let chain = null; // the one on show
let turn = 1;
let editing = null; // the field that has been typed in since it got the focus
let early = null; // a field that got the focus while another turn was on its way
let lastLetter = -Infinity; // when one was last pressed, in ms
let outcome = ""; // of the last action
let pausedUntil = 0; // shortcuts are off until this time, in ms

const orbit = new Orbit($("orbit"), (side, view) => picture(side, view, 560));
const list = new ChainList((id, wanted) => moves.add(() => open(id, wanted)));
const saves = new Queue(showStatus, showFailure);
// Opening a chain, dropping and undoing change which turn is on show, so later keys wait for them here.
const moves = new Queue(showStatus, showFailure);

const here = () => ({ id: chain.id, key: chain.turns[turn - 1].key });
const address = ({ id, key }, field) => JSON.stringify([id, key, field]);
const numberOf = ({ id, key }) => known.get(id).turns.findIndex((each) => each.key === key) + 1;
const textOf = (field) => typed.get(address(here(), field))?.text ?? chain.turns[turn - 1][field];
const fixedView = (view) => ({ azimuth: chain.azimuth + 90 * view, elevation: chain.elevation, zoom: 1 });

function picture(side, view, size) {
  const query = { chain: chain.id, version: chain.version, turn, side, outline: $("outline").ariaPressed, size };
  return `picture?${new URLSearchParams({ ...query, ...view })}`;
}

function learn(described) {
  const place = chain && here();
  known.set(described.id, described);
  list.update(described.progress);
  if (place?.id === described.id) {
    chain = described;
    turn = numberOf(place) || turn;
  }
  if (chain) show();
}

const reload = async (id) => learn(await ask(`chain?${new URLSearchParams({ chain: id })}`));

// Throwing also stops an action that the click on this window asked for, which was meant for what it showed before.
async function checkUnchanged(id) {
  const { revision } = known.get(id);
  await reload(id);
  if (known.get(id).revision !== revision) throw new Error("This chain was changed elsewhere, and has been reloaded.");
}

async function open(id, wanted) {
  await saves.add(() => reload(id));
  if (!known.has(id)) return;
  chain = known.get(id);
  turn = wanted || chain.turns.findIndex((each) => each.status !== "accepted") + 1;
  Object.assign(orbit.view, fixedView(0));
  show();
}

// `place` is a chain, with a turn's key if the action is on a turn. Resolves to whether it was saved.
function save(place, action, values = {}) {
  return saves.add(async () => {
    const onTurn = "key" in place ? { turn: numberOf(place) } : {};
    const request = { chain: place.id, revision: known.get(place.id).revision, action };
    try {
      if (onTurn.turn === 0) throw new Error("That turn has been dropped.");
      const described = await ask("action", { ...request, arguments: { ...onTurn, ...values } });
      outcome = described.progress.draft ? "Saved in the draft" : "Saved";
      if (described.notice) say("notice", described.notice);
      learn(described);
    } catch (error) {
      outcome = "Not saved";
      await reload(place.id).catch(() => {});
      if (place.id === chain.id && !typing()) goTo(numberOf(place) || turn);
      throw error;
    }
  });
}

// Text stays in `typed`, and so on the page, until the server has it.
async function saveText(place, field) {
  const entry = typed.get(address(place, field));
  if (!entry || entry.sending) return;
  entry.sending = true;
  const saved = await save(place, FIELDS[field], { text: entry.text });
  entry.sending = false;
  if (saved && typed.get(address(place, field)) === entry) typed.delete(address(place, field));
  show();
}

// Acts on the turn on show, after any text of it that is still unsaved.
function act(action, values) {
  for (const field in FIELDS) saveText(here(), field);
  return save(here(), action, values);
}

const typing = () => document.activeElement.matches(TEXT_INPUTS);

function goTo(number) {
  turn = number;
  show();
}

function showFailure(error, skipped) {
  const later = skipped ? ` The next ${skipped === 1 ? "action was" : `${skipped} actions were`} not carried out.` : "";
  say("error", error.message + later);
}

function showStatus() {
  const busy = saves.pending + moves.pending > 0;
  const waiting = editing ? "Not saved yet: press Enter or leave the field" : typed.size ? "Some text is not saved" : "";
  document.body.ariaBusy = busy;
  $("undo").disabled = !chain?.undo && !busy;
  $("saved").textContent = busy ? "Working…" : waiting || outcome;
}

function showTurns() {
  // The buttons are reused, so that a click is not lost to a save that ends between its press and its release.
  const buttons = $("turns").children;
  while (buttons.length > chain.turns.length) $("turns").lastChild.remove();
  chain.turns.forEach(({ status, problems, instruction }, index) => {
    if (!buttons[index]) $("turns").append(element("button", { onclick: inOrder(() => goTo(index + 1)) }));
    const look = { className: problems.length ? "failing" : status, title: instruction, ariaPressed: index + 1 === turn };
    Object.assign(buttons[index], look, { textContent: `${index + 1}${problems.length ? " !" : ""}${SIGNS[status]}` });
  });
}

function showRepairs({ movable, candidates }) {
  $("placing").disabled = !movable;
  $("swapping").hidden = !candidates.length;
  const buttons = candidates.map((phrase, index) => {
    const query = new URLSearchParams({ chain: chain.id, version: chain.version, turn, index });
    const image = element("img", { src: `candidate?${query}`, alt: "" });
    const key = String(index + 5); // 0 to 3 are the views
    const button = element("button", { id: `swap${index}` }, image, `${phrase} `, element("kbd", {}, key));
    button.onclick = inOrder(() => void act("swap", { index }));
    button.dataset.key = key;
    return button;
  });
  const slots = chain.slots.map(({ name, noun }) => {
    const called = element("span", { className: "muted" }, name === noun ? "" : ` ${noun}`);
    return element("label", {}, element("input", { type: "checkbox", value: name }), ` ${name}`, called);
  });
  for (const [id, children] of [["candidates", buttons], ["slots", slots]]) {
    if (children.map((child) => child.outerHTML).join("") !== $(id).innerHTML) $(id).replaceChildren(...children);
  }
  showNaming();
}

const ticked = () => [...$("slots").querySelectorAll(":checked")].map((box) => box.value);

function showNaming() {
  $("name").textContent = ticked().length > 1 ? "Merge" : "Rename";
  $("name").disabled = !ticked().length;
}

function fit(field) {
  field.style.height = "0";
  field.style.height = `${field.scrollHeight + 2}px`;
}

function show() {
  turn = Math.min(Math.max(turn, 1), chain.turns.length);
  const current = chain.turns[turn - 1];
  const { reviewed, draft, accepted, turns } = chain.progress;
  history.replaceState(null, "", `#${new URLSearchParams({ chain: chain.id, turn })}`);
  $("chain").textContent = list.current = chain.id;
  $("standing").textContent = draft
    ? "draft: not in the dataset until every check passes"
    : reviewed ? "reviewed" : `${accepted} of ${turns} turns accepted`;
  $("standing").className = `tag ${draft ? "bad" : reviewed ? "good" : ""}`;
  $("op").textContent = current.op;
  for (const field in FIELDS) {
    if (field !== editing && field !== early?.field && $(field).value !== textOf(field)) $(field).value = textOf(field);
    $(field).classList.toggle("unsaved", typed.has(address(here(), field)));
    fit($(field));
  }
  say("problems", current.problems.length ? `Fails: ${current.problems.join("; ")}.` : "");
  $("undone").textContent = `Undo ${chain.undo?.action ?? ""}`;
  list.show();
  showStatus();
  showTurns();
  showRepairs(current);
  orbit.look();
  for (const image of $("views").querySelectorAll("img")) {
    load(image, picture(image.dataset.side, fixedView(image.parentElement.dataset.view), 280));
  }
}

// A handler that waits its turn. It returns a promise only if later keys must wait for it too.
function inOrder(handler) {
  return () => {
    say("error", "");
    say("notice", "");
    outcome = "";
    return moves.add(handler);
  };
}

function adjust(kind, axis, sign) {
  const [shift, rotate, scale] = $("step").value.split(" ").map(Number);
  const value = kind === "scale" ? scale ** sign : orbit.axes[axis].map((x) => x * sign * { shift, rotate }[kind]);
  act("adjust", { [kind]: value });
}

const openListed = (found) => found && open(found.id ?? found.chain, found.turn);

const clicks = {
  accept() {
    act("accept");
    goTo(turn + 1);
  },
  async drop() {
    const place = here();
    if (await save(place, "drop")) for (const field in FIELDS) typed.delete(address(place, field));
  },
  async undo() {
    await saves.add(() => {});
    const undone = chain.undo?.turn;
    if (await save({ id: chain.id }, "undo")) goTo(undone);
  },
  previous: () => goTo(turn - 1),
  next: () => goTo(turn + 1),
  above: () => openListed(list.neighbour(-1)),
  below: () => openListed(list.neighbour(1)),
  async marked() {
    await saves.add(() => {});
    await openListed(list.nextMark(turn));
  },
  outline() {
    $("outline").ariaPressed = $("outline").ariaPressed !== "true";
    show();
  },
};
for (const [id, click] of Object.entries(clicks)) $(id).onclick = inOrder(click);

// These take the focus at once, however busy the page is, so that what is typed next is text.
$("edit").onclick = () => $("instruction").focus();
$("flag").onclick = () => {
  inOrder(() => void act("flag"))();
  $("note").focus();
};
$("slots").onchange = () => {
  showNaming();
  $("noun").focus();
};

for (const [less, more, kind, axis] of [
  ["left", "right", "shift", "right"],
  ["farther", "nearer", "shift", "near"],
  ["down", "up", "shift", "up"],
  ["spin-left", "spin-right", "rotate", "up"],
  ["tilt-right", "tilt-left", "rotate", "near"],
  ["smaller", "larger", "scale"],
]) {
  $(less).onclick = inOrder(() => adjust(kind, axis, -1));
  $(more).onclick = inOrder(() => adjust(kind, axis, 1));
}
for (const button of $("views").children) button.onclick = () => orbit.look(fixedView(button.dataset.view));
$("step").onchange = () => $("step").blur();

for (const field in FIELDS) {
  // The text on show may be another turn's. The field starts empty, and gets the right text in front when that comes.
  $(field).onfocus = () => {
    if (!moves.pending) return;
    const entry = (early = { field, start: "" });
    $(field).value = "";
    moves.add(() => {
      entry.start = textOf(field);
      if (early !== entry) return;
      early = null;
      $(field).value = entry.start + $(field).value;
      fit($(field));
    });
  };
  $(field).oninput = () => {
    editing = field;
    fit($(field));
    showStatus();
  };
  $(field).onblur = () => {
    const [text, entry, changed] = [$(field).value, early, editing === field];
    editing = early = null;
    moves.add(() => {
      if (!changed) return show();
      typed.set(address(here(), field), { text: (entry?.start ?? "") + text });
      saveText(here(), field);
    });
  };
  $(field).onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape" && field === "instruction") {
      editing = null;
      typed.delete(address(here(), field));
    } else if (typed.has(address(here(), field))) {
      editing = field; // Enter tries a failed save again
    }
    $(field).blur();
  };
}

$("naming").onsubmit = (event) => {
  event.preventDefault();
  const [slots, noun] = [ticked(), $("noun").value];
  const [action, values] = slots.length > 1 ? ["merge", { slots, noun }] : ["rename", { slot: slots[0], noun }];
  document.activeElement.blur();
  inOrder(() => void save({ id: chain.id }, action, values).then((saved) => saved && $("naming").reset()))();
};

document.onkeydown = (event) => {
  if (event.key === "Escape") {
    document.activeElement.blur();
    show();
  }
  // A held key must not accept or drop a run of turns unseen.
  const held = event.repeat && !event.key.startsWith("Arrow");
  if (event.target.matches(TEXT_INPUTS) || held || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  // A letter that is no shortcut, or an x inside a word, means that somebody believes that a field has the focus.
  const letter = /^\p{L}$/u.test(event.key);
  const prose = letter && (!button || (button.id === "drop" && event.timeStamp < lastLetter + 400));
  if (letter) lastLetter = event.timeStamp;
  if (prose || (event.key.length === 1 && event.timeStamp < pausedUntil)) {
    pausedUntil = event.timeStamp + 1500;
    say("notice", "That looks like typing, so the keys do nothing until you pause. Click in a field to write.");
    event.preventDefault();
  } else if (button) {
    event.preventDefault();
    button.click();
  }
};

window.onresize = () => chain && show();
window.onfocus = () => chain && saves.add(() => checkUnchanged(chain.id));
window.onbeforeunload = (event) => {
  if (editing || typed.size || saves.pending || moves.pending) event.preventDefault();
};

moves.add(async () => {
  list.chains = await ask("chains");
  const place = new URLSearchParams(location.hash.slice(1));
  const linked = list.chains.find(({ id }) => id === place.get("chain"));
  const first = linked ?? list.chains.find((each) => !each.reviewed) ?? list.chains[0];
  await open(first.id, linked && parseInt(place.get("turn")));
});
