// The list of chains, with the flags and notes of each.

import { $, element } from "./dom.js";

const FILTERS = {
  all: () => true,
  open: (chain) => !chain.reviewed,
  flagged: (chain) => chain.marks.some((mark) => mark.flagged),
  noted: (chain) => chain.marks.some((mark) => mark.note),
  draft: (chain) => chain.draft,
  reviewed: (chain) => chain.reviewed,
};

export class ChainList {
  chains = []; // progress on every chain
  current = null; // the id of the one on show

  // `open(id, turn)` is called when a row is clicked.
  constructor(open) {
    this.open = open;
    $("filter").oninput = $("only").onchange = () => this.show();
  }

  get listed() {
    const wanted = $("filter").value.trim().toLowerCase();
    const words = ({ id, marks }) => [id, ...marks.map((mark) => mark.note)].join("\n").toLowerCase();
    return this.chains.filter((chain) => FILTERS[$("only").value](chain) && words(chain).includes(wanted));
  }

  update(progress) {
    this.chains = this.chains.map((chain) => (chain.id === progress.id ? progress : chain));
  }

  // The listed chain after or before the current one, which may itself have left the list.
  neighbour(by) {
    const listed = new Set(this.listed);
    const order = by > 0 ? this.chains : this.chains.toReversed();
    return order.slice(order.findIndex(({ id }) => id === this.current) + 1).find((chain) => listed.has(chain));
  }

  // The first flag or note after this turn of the current chain, going round at the end.
  nextMark(turn) {
    const marks = this.listed.flatMap((chain) => chain.marks);
    const place = (id) => this.chains.findIndex((chain) => chain.id === id);
    return marks.find((mark) => (place(mark.chain) - place(this.current) || mark.turn - turn) > 0) ?? marks[0];
  }

  show() {
    const reviewed = this.chains.filter((chain) => chain.reviewed).length;
    const flags = this.chains.flatMap((chain) => chain.marks).filter((mark) => mark.flagged).length;
    $("total").textContent = `${reviewed} of ${this.chains.length} chains reviewed, ${flags} flag${flags === 1 ? "" : "s"}`;
    const rows = this.listed.flatMap((chain) => [this.#row(chain), ...chain.marks.map((mark) => this.#mark(mark))]);
    // Replacing a row between the press and the release of a click would lose that click.
    if (rows.map((row) => row.outerHTML).join("") === $("chains").innerHTML) return;
    $("chains").replaceChildren(...rows);
    $("chains").querySelector('[aria-pressed="true"]')?.scrollIntoView({ block: "nearest" });
  }

  #row({ id, turns, accepted, marks, draft, reviewed }) {
    const flagged = marks.some((mark) => mark.flagged);
    const sign = draft ? "! " : flagged ? "⚑ " : reviewed ? "✓ " : "";
    const className = draft || flagged ? "bad" : reviewed ? "good" : "muted";
    return element(
      "button",
      { className: "chain", title: id, ariaPressed: id === this.current, ...this.#opening(id) },
      element("span", {}, id),
      element("span", { className }, `${sign}${accepted}/${turns}`),
    );
  }

  #mark({ chain, turn, flagged, note }) {
    const label = `${flagged ? "⚑" : "✎"} Turn ${turn}${note && ": "}${note}`;
    return element("button", { className: "mark", title: note, ...this.#opening(chain, turn) }, label);
  }

  #opening(id, turn) {
    return { onclick: () => this.open(id, turn) };
  }
}
