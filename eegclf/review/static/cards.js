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
    const start = this.#moved(this.#reach).start - CONTEXT_S + this.#part * seconds;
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
      const [kind] = display.kinds;
      const { montage, gain, filters } = display;
      const files = await this.#source.files(start, seconds);
      if (files.some(({ channels }) => !channels[kind].length)) {
        throw new Error("Its file lacks the electrodes of this montage. M changes that.");
      }
      const signal = await this.#source.page(kind, files, start, seconds);
      if (drawn !== this.#drawn) return;
      this.#drawReadably({
        ...{ signal, start, seconds, montage, gain, filters, spans },
        leading: leadingOf(row),
        leadingSpan: { start, end: start },
        timeLabel: (time) => this.#station.timeText(time),
      });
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

  /**
   * EEG that is too large for the gain at which the card was made is drawn as many steps smaller as
   * it needs. So the gain keys move all cards alike.
   */
  #drawReadably(view) {
    this.#viewer.draw(view);
    const step = (gain) => STEPS.gain.indexOf(gain);
    const excess = Math.max(step(this.#viewer.fittingGain(FITTED)) - step(this.#firstGain), 0);
    const gain = STEPS.gain[step(view.gain) + excess] ?? STEPS.gain.at(-1);
    if (gain !== view.gain) this.#viewer.draw({ ...view, gain });
    this.#scale.textContent = gain === view.gain ? "" : `Reduced\n${gain} µV`;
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
