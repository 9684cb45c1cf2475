// Cards side by side over the page: the look-alikes of a stretch, or the alarms of a group.
// They never scroll: a screen holds those that fit, and long ones are turned part by part.

import { Card, CONTEXT_S, knownIn, reachOf } from "./cards.js";
import { byId, counted, hint } from "./dom.js";
import { json } from "./server.js";
import { SignalSource } from "./signal.js";
import { labelOf, newStretch, placeOf, WORDS } from "./stay.js";
import { clamp, overlap } from "./times.js";

const LEAST_CARD_PX = { width: 400, height: 270 };
const CARD_S = { least: 10, most: 24 };
const PROGRESS_MS = 300;
const DOUBLE_PRESS_MS = 300;

const lengthOf = ({ start, end }) => end - start;

export class Alike {
  #station;
  #stay;
  #source;
  #actions;
  /** { patient, title, cards, message }, with a `query` card or the number of a `group`. */
  #list = null;
  #focus = 0;
  #part = 0;
  #shown = [];
  #perScreen = 1;
  /** The keys of alarms that were taken out. They stay out when their group is opened again. */
  #out = new Set();
  #searches = Promise.resolve();
  #isSaving = false;
  /** What a second press would undo or run past, and when that was done. */
  #last = { deed: null, at: 0 };

  constructor(station, actions) {
    this.#station = station;
    this.#stay = station.stay;
    this.#source = new SignalSource(station.stay);
    this.#actions = actions;
    station.onDraw = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(byId("cards"));
    window.addEventListener("popstate", () => this.isOpen && this.close());
    byId("cards").addEventListener("click", ({ target, detail }) => {
      const card = this.#shown.find(({ node }) => node.contains(target));
      if (!card || detail > 1) return;
      if (card !== this.#list.query) this.#focus = this.#list.cards.indexOf(card);
      if (target.value === "open") this.visit(card);
      else if (this.#list.group) this.takeOut();
      else this.draw();
    });
  }

  get isOpen() {
    return !byId("alike").hidden;
  }

  holds(row) {
    return this.#list.cards.some((card) => card.key === row?.key);
  }

  /** Shows what looks like a row. The search goes on if the reader returns to the EEG meanwhile. */
  search(row) {
    const { start, end } = placeOf(row);
    const { name, offset } = this.#stay.fileAt(start);
    const asked = {
      file: name,
      start: (start - offset).toFixed(6),
      end: (end - offset).toFixed(6),
    };
    const seconds = this.#secondsFor([row]);
    const query = new Card(this.#station, this.#source, row, seconds);
    const title = `Look-alikes of ${this.#station.datedText(start)}`;
    const list = this.#show({ title, query, cards: [], message: "Searching…" });
    // One at a time, or they would take up the connections that page turns need.
    this.#searches = this.#searches.then(async () => {
      if (list !== this.#list) return;
      const timer = setInterval(() => this.#askProgress(list), PROGRESS_MS);
      list.isSearching = true;
      try {
        const { hits, notes } = await json("alike", asked);
        if (list.patient !== this.#stay.state.patient) throw new Error("Search again.");
        list.cards = this.#cardsOf(hits, seconds);
        const none = !list.cards.length && "Nothing else in this EEG looks like it.";
        list.message = [none, ...notes.map(({ text }) => text)].filter(Boolean).join(" ");
      } catch (error) {
        list.message = error.message;
      }
      clearInterval(timer);
      Object.assign(list, { isSearching: false, progress: null });
      if (list === this.#list && !this.isOpen) hint("The search has ended. Shift+B shows it.");
      this.draw();
    });
  }

  /** Shows a row's group as it is now: the strongest alarm first, and those with a verdict last. */
  showGroup({ group }) {
    const rank = (row) => (labelOf(row) ? 2 : row.group.strongest ? 0 : 1);
    const rows = this.#members(group.number).sort((a, b) => rank(a) - rank(b) || a.start - b.start);
    const seconds = this.#secondsFor(rows);
    const about = (row) => (row.group.strongest && rows.length > 1 ? "Strongest" : "");
    this.#show({
      title: `Group ${group.number}: ${group.description}`,
      group: group.number,
      cards: rows.map((row) => new Card(this.#station, this.#source, row, seconds, about(row))),
    });
  }

  /** Goes on to the next group in the queue that has an undecided alarm. */
  nextGroup() {
    const { queue } = this.#station;
    const { group } = this.#list;
    if (!group || this.#hasJust("shown")) return;
    const next = [...queue.beyond(1), ...queue.rows].find(
      (row) => row.group && row.group.number !== group && !labelOf(row) && !this.#out.has(row.key),
    );
    if (!next) return hint("No other group has an alarm left to judge with it.");
    this.showGroup(next);
    this.#actions.run(() => this.#station.visit(next));
  }

  reopen() {
    if (this.#list?.patient === this.#stay.state.patient) this.#setOpen(true);
    else hint("No look-alikes or group have been shown yet.");
  }

  close() {
    this.#setOpen(false);
  }

  /** Leaves the cards for the whole page of one. */
  visit(card = this.#list.cards[this.#focus]) {
    if (!card || this.#hasJust("shown")) return;
    this.close();
    hint("Shift+B returns to the cards.");
    this.#actions.run(() => this.#station.visit(card.row));
  }

  step(by) {
    this.#focus = clamp(this.#focus + by, 0, Math.max(this.#list.cards.length - 1, 0));
    this.draw();
  }

  /** To the next part of the cards on the screen or, after their last, to the next cards. */
  turn(by) {
    const first = this.#first + by * this.#perScreen;
    if (this.#part + by >= 0 && this.#part + by < this.#parts) this.#part += by;
    else if (this.#list.cards[first]) this.#focus = first;
    else hint(by > 0 ? "These are the last." : "These are the first.");
    this.draw();
  }

  takeOut() {
    const { group, cards } = this.#list;
    const { key } = cards[this.#focus] ?? {};
    if (group && !this.#hasJust(key)) {
      if (!this.#out.delete(key)) this.#out.add(key);
      this.#did(key);
    }
    this.draw();
  }

  /** It goes by what had been seen when the key was pressed, however long the save must wait. */
  judge(verdict) {
    return this.#list.group ? this.#judgeGroup(verdict) : this.#judgeHit(verdict);
  }

  draw() {
    if (!this.isOpen) return;
    if (this.#list.patient !== this.#stay.state.patient) return this.close();
    const { query, cards } = this.#list;
    const { clientWidth, clientHeight, style } = byId("cards");
    const fitting = (room, least) => Math.max(Math.floor(room / least), 1);
    let columns = Math.max(fitting(clientWidth, LEAST_CARD_PX.width), query ? 2 : 1);
    let rows = fitting(clientHeight, LEAST_CARD_PX.height);
    // A few cards share all the room.
    const wanted = Math.max(cards.length + (query ? 1 : 0), 2);
    while (rows > 1 && columns * (rows - 1) >= wanted) rows -= 1;
    columns = Math.min(columns, Math.ceil(wanted / rows));
    style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
    this.#perScreen = columns * rows - (query ? 1 : 0);
    const own = cards.slice(this.#first, this.#first + this.#perScreen);
    const shown = query ? [query, ...own] : own;
    if (shown.length !== this.#shown.length || shown.some((one, at) => one !== this.#shown[at])) {
      for (const card of this.#shown) card.leave();
      this.#shown = shown;
      this.#part = 0;
      byId("cards").replaceChildren(...shown.map(({ node }) => node), byId("alike-empty"));
    }
    for (const card of shown) card.draw(this.#part, () => this.#drawWords());
    this.#drawWords();
  }

  get #first() {
    return this.#focus - (this.#focus % this.#perScreen);
  }

  get #parts() {
    return Math.max(...this.#shown.map(({ parts }) => parts));
  }

  /** The cards that a verdict on the group would go to. */
  get #ready() {
    return this.#list.cards.filter((card) => card.isSeen && !this.#obstacle(card));
  }

  get #unseen() {
    return this.#list.cards.filter((card) => !card.isSeen && !this.#obstacle(card));
  }

  #did(deed) {
    this.#last = { deed, at: performance.now() };
  }

  #hasJust(deed) {
    return this.#last.deed === deed && performance.now() - this.#last.at < DOUBLE_PRESS_MS;
  }

  #members(number) {
    return this.#stay.state.rows.filter(({ group }) => group?.number === number);
  }

  #secondsFor(rows) {
    const longest = Math.max(...rows.map((row) => lengthOf(reachOf(this.#stay, row))));
    return clamp(Math.ceil(longest) + 2 * CONTEXT_S, CARD_S.least, CARD_S.most);
  }

  /** A hit that is mostly an alarm or a marked stretch stands for that, and shares its verdict. */
  #cardsOf(hits, seconds) {
    const { files, rows } = this.#stay.state;
    const cards = new Map();
    for (const { file, start, end, likeness } of hits) {
      const offset = files.find(({ name }) => name === file)?.offset;
      if (offset === undefined) continue;
      const hit = newStretch(offset + start, offset + end);
      const isSame = (one) => {
        const lengths = [lengthOf(placeOf(one)), lengthOf(hit)];
        // A note or a rejected hour is no event that a hit could be a part of.
        const isEvent = one.kind !== "own" || labelOf(one) === "seizure";
        return 2 * overlap(placeOf(one), hit) >= (isEvent ? Math.min : Math.max)(...lengths);
      };
      const row = rows.find((one) => one.queued && !one.repeat && isSame(one)) ?? hit;
      const about = `Likeness ${likeness.toFixed(2)}`;
      if (!cards.has(row.key)) {
        cards.set(row.key, new Card(this.#station, this.#source, row, seconds, about));
      }
    }
    return [...cards.values()];
  }

  async #askProgress(list) {
    const progress = await json("searched", {}).catch(() => null);
    if (!list.isSearching || !progress) return;
    list.progress = progress;
    list.message = "The first search reads all the EEG. Esc returns to the page while it does.";
    this.draw();
  }

  #show(list) {
    this.#list = { ...list, patient: this.#stay.state.patient };
    this.#focus = 0;
    this.#did("shown");
    this.#setOpen(true);
    return this.#list;
  }

  #setOpen(isOpen) {
    byId("alike").hidden = !isOpen;
    for (const node of document.querySelectorAll("aside, .toolbar, footer")) node.inert = isOpen;
    for (const card of this.#shown) card.leave();
    byId("traces").focus();
    hint("");
    this.draw();
  }

  /** Why a verdict on the group would pass a card over, though it had been seen; or "". */
  #obstacle(card) {
    const { row } = card;
    const { verdicts } = this.#stay.state;
    const meets = (start, end) => overlap(reachOf(this.#stay, row), { start, end }) > 1e-6;
    if (labelOf(row)) return "Has a verdict";
    if (this.#out.has(card.key)) return "Taken out";
    if (card.hasChanged) return "Has changed: open it";
    const isPartly = verdicts.some(({ verdict, onset, end }) => verdict && meets(onset, end));
    return isPartly ? "Partly judged: open it" : "";
  }

  async #judgeGroup(verdict) {
    if (this.#isSaving) return;
    if (this.#shown.some((card) => card.isPending && !this.#obstacle(card))) {
      return hint("No verdict was given: this EEG has only just been asked for. Look at it first.");
    }
    // A known seizure is confirmed as a whole, and overruled only by a verdict of its own.
    const rows = this.#ready.flatMap(({ row }) => {
      if (!knownIn(this.#stay, row).length) return [row];
      return verdict === "seizure" ? [{ ...row, ...reachOf(this.#stay, row) }] : [];
    });
    const known = this.#ready.length - rows.length;
    const unseen = this.#unseen.length;
    const rest =
      (known ? ` ${known} with a known seizure: open each to overrule that.` : "") +
      (unseen ? ` ${unseen} not seen in full: → shows more.` : "");
    if (!rows.length) return hint(`No verdict was given.${rest || " None is left to judge."}`);
    this.#isSaving = true;
    const isDone = await this.#actions.change(this.#stay.edit(rows, { verdict, group: true }));
    this.#isSaving = false;
    const next = rest || " Shift+J shows the next group.";
    if (isDone)
      hint(`${WORDS[verdict]}: ${counted(rows.length, "alarm")}. Z takes it back.${next}`);
  }

  async #judgeHit(verdict) {
    const card = this.#list.cards[this.#focus];
    if (!card || this.#hasJust("judged")) return;
    if (!card.isSeen) {
      const more = card.parts > 1 && !card.problem ? " ← and → turn its parts." : "";
      const why = card.hasChanged ? "has changed. Enter opens it" : "has not been seen in full";
      return hint(`No verdict was given: this one ${why}.${more}`);
    }
    const { row } = card;
    const overrules =
      verdict !== "seizure" && row.kind !== "own" && knownIn(this.#stay, row).length;
    const saved = this.#actions.change(this.#stay.edit([row], { verdict }));
    this.#did("judged");
    this.step(1);
    const when = this.#station.timeText(placeOf(row).start);
    const also = overrules ? ", which overrules a known seizure" : "";
    if (await saved) hint(`${WORDS[verdict]} at ${when}${also}. Z takes it back.`);
  }

  #drawWords() {
    const { title, query, group, cards, message = "", progress } = this.#list;
    for (const card of this.#shown) {
      const obstacle = group ? this.#obstacle(card) : "";
      const more = !card.isSeen && !card.isPending && !card.problem && "→ shows more";
      const status = obstacle || more || (group && card.isSeen ? "✓ Included" : "");
      card.caption(card === query ? "" : status, Boolean(obstacle));
      card.node.ariaCurrent = card === cards[this.#focus];
      card.node.ariaBusy = card.isPending;
    }
    query?.node.classList.add("query");
    const { display } = this.#station;
    const last = Math.min(this.#first + this.#perScreen, cards.length);
    const unseen = group && this.#unseen.length;
    const arrived = group && this.#members(group).filter((row) => !this.holds(row)).length;
    byId("alike").className = group ? "group" : "hits";
    byId("alike-title").textContent = title;
    const facts = [
      cards.length && `${this.#first + 1}–${last} of ${cards.length}`,
      unseen && `${unseen} not yet seen in full`,
      arrived && `${arrived} more since it was opened, and left out`,
      `${display.gain} µV`,
      cards.length && message,
    ];
    const text = facts.filter(Boolean).join(" · ");
    Object.assign(byId("alike-facts"), { textContent: text, title: text });
    byId("alike-empty").hidden = cards.length > 0;
    byId("alike-message").textContent = message;
    const [done, total] = progress ?? [0, 1];
    Object.assign(byId("alike-progress"), { hidden: !progress, max: total, value: done });
    const number = group ? this.#ready.length : Number(cards[this.#focus]?.isSeen ?? 0);
    byId("alike-target").textContent = group ? `For ${counted(number, "alarm")}:` : "This one:";
    for (const button of byId("alike").querySelectorAll(".verdicts button")) {
      button.disabled = !number;
    }
  }
}
