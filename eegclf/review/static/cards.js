// A stretch of EEG on a card of its own, which knows how much of it has been on the screen.

import { byId, element } from "./dom.js";
import { KIND_COLOURS } from "./overview.js";
import { kindName } from "./sidebar.js";
import { labelOf, leadingOf, placeOf, WORDS } from "./stay.js";
import { duration, overlap, withoutYear } from "./times.js";
import { STEPS, TraceViewer } from "./viewer.js";

/** The EEG before and after a stretch that its card shows too. */
export const CONTEXT_S = 2;
// EEG that was drawn later than this before a key was not what the key was meant for.
const SEEN_AFTER_MS = 400;
// The share of the traces that keep to their rows. A loose electrode's two pairs shrink no others.
const FITTED = 0.85;
// A card's gain is fitted to its parts at these shares of its length.
const FITTED_AT = [0.1, 0.3, 0.5, 0.7, 0.9];

/** The known seizures without a verdict that reach into a stretch. */
export function knownIn(stay, stretch) {
  const standing = stay.state.known.filter(([, , answer]) => !answer);
  return standing
    .map(([start, end]) => ({ start, end }))
    .filter((one) => overlap(one, stretch) > 0);
}

/** All that a verdict on a row can change: itself, its verdict, and the known seizures in it. */
export function reachOf(stay, row) {
  const parts = [row, placeOf(row), ...knownIn(stay, row)];
  return {
    start: Math.min(...parts.map(({ start }) => start)),
    end: Math.max(...parts.map(({ end }) => end)),
  };
}

export class Card {
  /** Why the part last asked for is not on the card, or "". */
  problem = "";
  #station;
  #source;
  #made;
  #file;
  #reach;
  #seconds;
  #firstGain;
  #fitted = { key: "", steps: 0 };
  #seen = new Set();
  #part = 0;
  #drawn = null;
  #timer = 0;
  #canvas = element("canvas", { role: "img", ariaLabel: "EEG" });
  #viewer = new TraceViewer(this.#canvas, { small: true });
  #title = element("strong", {});
  #facts = element("span", { className: "muted" });
  #place = element("span", { className: "part" });
  #scale = element("span", { className: "scale" });
  #status = element("span", { className: "status" });
  #cover = element("p", {});

  /** It shows `seconds` at a time of the row as it is now. `about` is said of it. */
  constructor(station, source, row, seconds, about = "") {
    this.#station = station;
    this.#source = source;
    this.#made = row;
    this.#file = station.stay.fileAt(row.start);
    this.#reach = reachOf(station.stay, row);
    this.#seconds = seconds;
    this.#firstGain = station.display.gain;
    this.about = about;
    this.key = row.key;
    this.parts = Math.ceil((this.#reach.end - this.#reach.start + CONTEXT_S) / seconds);
    const open = element("button", { type: "button", value: "open", tabIndex: -1 }, "Open");
    const caption = element("figcaption", {}, this.#title, this.#facts, this.#status, open);
    this.node = element(
      "figure",
      {},
      caption,
      element("div", {}, this.#canvas, this.#scale, this.#cover, this.#place),
    );
  }

  /** The row as it is stored or, if there is none, a draft. */
  get row() {
    const { start, end } = this.#moved(this.#made);
    const draft = { ...this.#made, start, end, verdict: null, draft: true };
    return this.#station.stay.row(this.key) ?? draft;
  }

  /** Whether it has left the detection, or reaches beyond what the card was made for. */
  get hasChanged() {
    const { row } = this;
    const [was, now] = [this.#moved(this.#reach), reachOf(this.#station.stay, row)];
    const isGone = (row.draft && row.kind !== "own") || !Number.isFinite(was.start);
    return isGone || now.start < was.start - 1e-3 || now.end > was.end + 1e-3;
  }

  /** Whether all that a verdict on it would label has been on the screen. */
  get isSeen() {
    return this.#seen.size === this.parts && !this.hasChanged;
  }

  /** Whether the part on the card has yet to count as seen. */
  get isPending() {
    return !this.problem && !this.#seen.has(this.#part);
  }

  caption(status, isOut) {
    const { row } = this;
    const { start, end } = placeOf(row);
    this.#title.textContent = withoutYear(this.#station.datedText(start));
    const facts = [this.about, duration(end - start)].filter(Boolean).join(" · ");
    Object.assign(this.#facts, { textContent: facts, title: facts });
    this.#place.textContent = this.parts > 1 ? `part ${this.#part + 1} of ${this.parts}` : "";
    this.#status.textContent = WORDS[labelOf(row)] ?? status;
    this.node.className = labelOf(row) ?? (isOut ? "out" : "");
  }

  /** Draws a part, or its last. Calls `changed()` when that has failed, or counts as seen. */
  async draw(part, changed) {
    const { display } = this.#station;
    const { row } = this;
    this.#part = Math.min(part, this.parts - 1);
    const seconds = this.#seconds;
    const start = this.#startOf(this.#part);
    const { clientWidth, clientHeight } = this.#canvas;
    const { start: onset, end } = placeOf(row);
    const colour = KIND_COLOURS[labelOf(row) ?? row.kind] ?? KIND_COLOURS.open;
    const spans = [
      { start: onset, end, colour, label: row.kind === "own" ? "" : kindName(row), shade: true },
      ...knownIn(this.#station.stay, { start, end: start + seconds }).map((one) => {
        return { ...one, colour: KIND_COLOURS.known, label: "Known seizure", lane: "bottom" };
      }),
    ];
    const asked = [start, spans, display.settings, clientWidth, clientHeight];
    if (this.#drawn?.key === JSON.stringify(asked)) return;
    if (this.#drawn?.start !== start) this.#covered("Loading…");
    this.leave();
    const drawn = { key: JSON.stringify(asked), start };
    this.#drawn = drawn;
    this.problem = "";
    try {
      const { montage, gain, filters } = display;
      const view = {
        ...{ seconds, montage, gain, filters, spans },
        leading: leadingOf(row),
        leadingSpan: { start, end: start },
        timeLabel: (time) => this.#station.timeText(time),
      };
      const key = JSON.stringify([montage, filters]);
      const [eeg, others] = await Promise.all([
        this.#eegOf(this.#part),
        key === this.#fitted.key ? null : this.#sampledParts(),
      ]);
      if (drawn !== this.#drawn) return;
      if (others) this.#fitted = { key, steps: this.#stepsToFit(view, [eeg, ...others]) };
      const reduced =
        STEPS.gain[STEPS.gain.indexOf(gain) + this.#fitted.steps] ?? STEPS.gain.at(-1);
      this.#viewer.draw({ ...view, ...eeg, gain: reduced });
      this.#scale.textContent = reduced === gain ? "" : `Reduced\n${reduced} µV`;
      this.#covered("");
      this.#watch(changed);
    } catch (error) {
      if (drawn !== this.#drawn) return;
      this.problem = `This cannot be shown. ${error.message}`;
      this.#covered(this.problem);
      changed();
    }
  }

  /** It has left the screen, so what it is loading or has only just drawn does not count. */
  leave() {
    clearTimeout(this.#timer);
    this.#drawn = null;
  }

  #startOf(part) {
    return this.#moved(this.#reach).start - CONTEXT_S + part * this.#seconds;
  }

  async #eegOf(part) {
    const start = this.#startOf(part);
    const [kind] = this.#station.display.kinds;
    const files = await this.#source.files(start, this.#seconds);
    if (files.some(({ channels }) => !channels[kind].length)) {
      throw new Error("Its file lacks the electrodes of this montage. M changes that.");
    }
    return { start, signal: await this.#source.page(kind, files, start, this.#seconds) };
  }

  /** The EEG of the other parts at `FITTED_AT`. One that fails says so once it is shown. */
  async #sampledParts() {
    const parts = new Set(FITTED_AT.map((share) => Math.floor(share * this.parts)));
    parts.delete(this.#part);
    const outcomes = await Promise.allSettled([...parts].map((part) => this.#eegOf(part)));
    return outcomes.flatMap(({ value }) => value ?? []);
  }

  /**
   * How many steps smaller than the card's first gain its loudest part must be drawn. All parts are,
   * so a seizure that grows is seen to, and the gain keys move all cards alike.
   */
  #stepsToFit(view, parts) {
    const steps = parts.map((eeg) => {
      this.#viewer.draw({ ...view, ...eeg });
      return STEPS.gain.indexOf(this.#viewer.fittingGain(FITTED));
    });
    return Math.max(Math.max(...steps) - STEPS.gain.indexOf(this.#firstGain), 0);
  }

  #covered(text) {
    Object.assign(this.#cover, { textContent: text, hidden: !text });
  }

  #watch(changed) {
    const isInView = () => !document.hidden && !byId("dialog").open;
    const wasInView = isInView();
    this.#timer = setTimeout(() => {
      if (!wasInView || !isInView()) return this.#watch(changed);
      this.#seen.add(this.#part);
      changed();
    }, SEEN_AFTER_MS);
  }

  /** A stretch from when the card was made, on the axis as it is: a late file moves that. */
  #moved({ start, end }) {
    const now = this.#station.stay.state.files.find(({ name }) => name === this.#file.name);
    const by = now?.offset - this.#file.offset;
    return { start: start + by, end: end + by };
  }
}
