// Where the reader is: the page, the cursor and the selected row, all on screen.

import { Display } from "./display.js";
import { byId, fill, hint } from "./dom.js";
import { drawHeader } from "./header.js";
import { Link } from "./link.js";
import { KIND_COLOURS, Overview } from "./overview.js";
import { Queue } from "./queue.js";
import { json, REFUSED } from "./server.js";
import { drawQueue, drawStretch, drawWhy, kindName } from "./sidebar.js";
import { SignalSource } from "./signal.js";
import { awaitsVerdict, extentOf, labelOf, placeOf, WORDS } from "./stay.js";
import { clamp, dateText, duration, overlap, parseTime, timeText } from "./times.js";
import { elapsed, TraceViewer } from "./viewer.js";

// The share of a page that lies before an onset.
const LEAD = 0.2;
// A selected stretch further from the page than this is probably not the one that is meant.
const OUT_OF_SIGHT_S = 60;
// A reader who steps on sooner than this needs no explanation of what they passed.
const EXPLAIN_AFTER_MS = 150;
const UNEXPLAINED = { shares: [], louder: [], sources: [] };

const rounded = (time) => Math.round(time * 1000) / 1000;
// A note keeps its own direction of writing, whatever stands around it.
const captioned = (name, verdict) =>
  [name, ...[verdict?.type, verdict?.note].filter(Boolean).map((text) => `\u2068${text}\u2069`)]
    .filter(Boolean)
    .join(": ");

export class Station {
  start = 0;
  cursor = 0;
  /** The selected row's extent while it is being dragged. */
  dragged = null;
  /** What a drag has measured: { start, end, y }. */
  ruler = null;
  /** The files of the page last drawn, each with its facts; the one at its middle first. */
  files = [];
  /** Called whenever the verdicts or the display may have changed. */
  onDraw = () => {};
  #selectedKey = null;
  #draft = null;
  #source;
  #explanation = null;
  #explaining = Promise.resolve();
  #pageNumber = 0;

  constructor(stay) {
    this.stay = stay;
    this.queue = new Queue(stay);
    this.link = new Link(() => this.#linkFields());
    this.#source = new SignalSource(stay);
    this.viewer = new TraceViewer(byId("traces"));
    this.display = new Display(() => this.#keepCursorInView());
    this.overview = new Overview(byId("overview"), byId("marker"), stay, {
      time: (time, { dragging }) => this.jump(time, { remember: !dragging }),
      event: (time, reach) => this.#jumpNear(time, reach),
    });
    stay.onChange = (before) => this.#stayInPlace(before);
  }

  /** The page that is shown, as a stretch. */
  get page() {
    return { start: this.start, end: this.start + this.display.seconds };
  }

  /** The selected row, which may be a draft: a drawn stretch that is not saved. */
  get selected() {
    return this.stay.row(this.#selectedKey) ?? this.#draft;
  }

  /** Where a row's verdict lies or, without one, the row. */
  extent(row) {
    if (this.dragged && row === this.selected) return this.dragged;
    return row.verdict ? extentOf(row.verdict) : { start: row.start, end: row.end };
  }

  rowsAt(time) {
    const moment = { start: time, end: time };
    return this.stay.state.rows.filter((row) => overlap(placeOf(row), moment) >= 0);
  }

  /** The rows and the annotations in order of time, each { start, end, go() }. */
  get events() {
    const { rows, marks } = this.stay.state;
    const listed = rows.filter((row) => row.queued || row.kind !== "dropped");
    return [
      ...listed.map((row) => ({ ...placeOf(row), go: () => this.visit(row, { enter: false }) })),
      ...marks.map((time) => ({ start: time, end: time, go: () => this.jump(time) })),
    ].sort((a, b) => a.start - b.start);
  }

  isOnPage(row) {
    return overlap(placeOf(row), this.page) > 0 || overlap(row, this.page) > 0;
  }

  isOutOfSight(row) {
    return !this.isOnPage(row) && overlap(placeOf(row), this.page) < -OUT_OF_SIGHT_S;
  }

  /** A time as the toolbar wants it: by the clock, or elapsed. */
  timeText(time, tenths = false) {
    return timeText(this.stay.state.clocks, time, { clock: this.display.showsClock, tenths });
  }

  /** With its date, if the clock is shown and knows one. */
  datedText(time) {
    const date = this.display.showsClock ? dateText(this.stay.state.clocks, time) : "";
    return [/\d-/.test(date) && date, this.timeText(time)].filter(Boolean).join(" ");
  }

  parseTime(text, near) {
    const options = { clock: this.display.showsClock, near, end: this.stay.duration };
    return parseTime(this.stay.state.clocks, text, options);
  }

  /** Opens what the address names or, without that, the first undecided row. */
  async followLink(fields) {
    const { stay } = this;
    const name = fields.get("recording");
    const fileOf = () => stay.state?.files.find((file) => file.name === name);
    if (!fileOf()) await stay.load({ file: name ?? "", more: 0 });
    const scoring = Math.max(stay.state.scorings.indexOf(fields.get("model")), 0);
    if (scoring !== stay.asked.scoring) await stay.load({ scoring, more: 0 });
    this.display.follow(fields);
    const file = fileOf();
    if (!file && name) hint("The link names a recording that is not here.");
    if (!file) return this.begin({ remember: false });
    const timeOf = (key) => file.offset + Number(fields.get(key) ?? Number.NaN);
    const { seconds } = this.display;
    this.start = this.#clamped(timeOf("t") || file.offset);
    const cursor = Number.isFinite(timeOf("cursor")) ? timeOf("cursor") : this.start + seconds / 2;
    this.cursor = clamp(cursor, 0, stay.duration);
    const row = stay.row(fields.get("item")) ?? this.firstOnPage();
    this.queue.place = stay.row(fields.get("place")) ?? row;
    await this.select(row);
  }

  /** Goes to another patient or model. */
  async turnTo(asked) {
    this.link.leave();
    await this.stay.load({ ...asked, more: 0 });
    await this.begin({ remember: false });
  }

  async begin(options) {
    const rows = this.queue.rows;
    const first = rows.find(awaitsVerdict) ?? rows[0];
    this.queue.place = null;
    await (first ? this.visit(first, options) : this.jump(0, options));
  }

  /** Selects a row, and resolves once its onset is on the screen. It `enter`s the queue there. */
  async visit(row, { enter = true, remember = true } = {}) {
    if (remember) this.link.leave();
    this.cursor = placeOf(row).start;
    this.start = this.#startFor(row);
    if (enter && (row.queued || this.queue.rows.includes(row))) this.queue.place = row;
    await this.select(row);
    for (const other of [1, -1].map((by) => this.queue.beyond(by)[0]).filter(Boolean)) {
      this.#source.prepare(this.display.kinds, this.#startFor(other), this.display.seconds);
    }
  }

  select(row) {
    if (row?.key !== this.#selectedKey) this.#explanation = null;
    this.#selectedKey = row?.key ?? null;
    this.#draft = row?.draft ? row : null;
    const drawn = this.draw();
    drawWhy(row, this.#explanation);
    if (Number.isFinite(row?.peak)) {
      const ready = drawn.then(() => new Promise((done) => setTimeout(done, EXPLAIN_AFTER_MS)));
      this.#explaining = this.#explaining.then(() => this.#explain(row, ready));
    }
    return drawn;
  }

  /** Centres the page on a time, and selects what lies on it unless told to `keep` a selection. */
  jump(time, { keep = false, remember = true } = {}) {
    if (remember) this.link.leave();
    this.start = this.#clamped(Math.round(time - this.display.seconds / 2));
    this.cursor = clamp(time, 0, this.stay.duration);
    const { selected } = this;
    return this.select(
      selected && (keep || this.isOnPage(selected)) ? selected : this.firstOnPage(),
    );
  }

  /** The first row of the queue, whatever its filter, that reaches into the page; or null. */
  firstOnPage() {
    return this.stay.state.rows.find((row) => row.queued && this.isOnPage(row)) ?? null;
  }

  /** Moves the page, over any gap that would fill it. Resolves to whether it moved. */
  async scroll(seconds) {
    const [before, length] = [this.start, this.display.seconds];
    const { segments } = this.stay.state;
    let start = before + seconds;
    if (!segments.some(([onset, end]) => onset < start + length && end > start)) {
      const ahead = segments.find(([onset]) => onset > start)?.[0];
      const behind = segments.findLast(([, end]) => end <= start)?.[1];
      if (ahead && behind) hint(`A gap of ${duration(ahead - behind)}: nothing was recorded.`);
      if (seconds > 0 && ahead) start = Math.floor(ahead) - 1;
      if (seconds < 0 && behind) start = Math.ceil(behind) + 1 - length;
    }
    this.start = this.#clamped(start);
    this.cursor = clamp(this.cursor + this.start - before, 0, this.stay.duration);
    // A seizure stays selected, since the reader may be looking for its onset or end.
    const { selected } = this;
    const held = selected && (this.isOnPage(selected) || labelOf(selected) === "seizure");
    const met = !held && this.firstOnPage();
    await (met ? this.select(met) : this.drawPage());
    return this.start !== before;
  }

  moveCursor(time) {
    this.cursor = clamp(time, 0, this.stay.duration);
    this.#keepCursorInView();
  }

  draw() {
    const { stay, selected } = this;
    this.display.fitClock(stay.state.clocks.some(({ clock }) => clock !== null));
    const when = (time) => this.datedText(time);
    drawQueue(this.queue.rows, { state: stay.state, selected, place: this.queue.place, when });
    const extent = selected && this.extent(selected);
    drawStretch(selected, extent, (time) => this.timeText(time, true));
    this.onDraw();
    return this.drawPage();
  }

  async drawPage() {
    const { stay, start, display, cursor } = this;
    const { seconds } = display;
    const number = ++this.#pageNumber;
    const timeLabel = (time) => this.timeText(time);
    fill("time", timeLabel(start));
    byId("cursor").textContent = `${this.timeText(cursor, true)} · ${this.#labelAt(cursor)}`;
    this.link.update();
    const canvas = byId("traces");
    canvas.ariaBusy = true;
    const middle = stay.fileAt(start + seconds / 2);
    let problem = "";
    try {
      const files = await this.#source.files(start, seconds);
      if (number !== this.#pageNumber) return;
      this.files = files.toSorted((a, b) => (b.name === middle.name) - (a.name === middle.name));
      display.fit(this.files[0]);
      const { kinds } = display;
      const [signal, ...further] = await Promise.all(
        kinds.map((kind) => this.#source.page(kind, files, start, seconds)),
      );
      if (number !== this.#pageNumber) return;
      this.viewer.draw({
        ...{ signal, start, seconds, timeLabel, cursor },
        ...this.#leading(),
        further: further.flatMap((one, index) => display.shownOf(kinds[index + 1], one)),
        montage: display.montage,
        gain: display.gain,
        filters: display.filters,
        spans: this.#spans(),
        marks: this.#marks,
        ruler: this.ruler,
      });
      byId("measured").textContent = this.viewer.measured;
      this.#source.prepare(kinds, start - seconds, 3 * seconds);
      canvas.ariaLabel = `EEG of ${stay.state.patient} from ${elapsed(start)}, ${seconds} s`;
    } catch (error) {
      if (number !== this.#pageNumber) return;
      problem = `This page cannot be shown. ${error.message}`;
      if (error.cause === REFUSED) problem += " If it has moved, review it again with --data.";
    }
    drawHeader(stay, dateText(stay.state.clocks, start), middle, this.files[0]);
    const sides = this.files[0]?.sides ?? [];
    this.overview.draw({ start, seconds, timeLabel, showsClock: display.showsClock, sides });
    canvas.ariaBusy = false;
    Object.assign(byId("cover"), { textContent: problem, hidden: !problem });
  }

  get #marks() {
    return this.files.flatMap(({ offset, marks }) =>
      marks.map(({ time, text }) => ({ time: offset + time, text })),
    );
  }

  /** What the server says will be exported and learned at a time. */
  #labelAt(time) {
    const { labels } = this.stay.state;
    const holds = (name) => labels[name].some(([start, end]) => start <= time && time < end);
    return Object.keys(labels).find(holds) ?? "unlabelled";
  }

  /** The channels to mark. A seizure spreads, so they are the nearest explained window's. */
  #leading() {
    const { selected } = this;
    const { window: length } = this.stay.state;
    if (!Number.isFinite(selected?.peak) || !this.isOnPage(selected)) return {};
    const atPeak = this.#explanation;
    const names = ({ shares, louder }) => [...shares.map(([name]) => name), ...louder];
    const windows = [[selected.peak, atPeak ? names(atPeak) : selected.channels]];
    if (atPeak?.onset) windows.push([selected.first, names(atPeak.onset)]);
    const { began, beganOn } = selected;
    if (beganOn?.length && began + length > this.start) windows.push([began, beganOn]);
    const away = ({ leadingSpan }) => Math.abs(leadingSpan.start + length / 2 - this.cursor);
    return windows
      .map(([start, leading]) => ({ leading, leadingSpan: { start, end: start + length } }))
      .sort((a, b) => away(a) - away(b))[0];
  }

  #spans() {
    const { selected } = this;
    const { rows, verdicts, known } = this.stay.state;
    const bar = (start, end, colour, label, lane) => ({ start, end, colour, label, lane });
    const unusable = this.files.flatMap(({ offset, unusable }) =>
      unusable.map(([start, end]) => [offset + start, offset + end]),
    );
    const spans = [
      ...unusable.map((one) => bar(...one, KIND_COLOURS.open, "Unusable: not scored", "bottom")),
      ...known.map(([start, end, answer]) =>
        answer
          ? bar(
              start,
              end,
              KIND_COLOURS.answered,
              "Known seizure: your verdict replaces it",
              "bottom",
            )
          : bar(start, end, KIND_COLOURS.known, "Known seizure", "bottom"),
      ),
      ...rows
        .filter(({ kind }) => KIND_COLOURS[kind] === KIND_COLOURS.alarm)
        .map(({ start, end }) => bar(start, end, KIND_COLOURS.alarm, "Alarm")),
      ...verdicts
        .filter(({ id }) => id !== selected?.verdict?.id)
        .map((one) => {
          const label = captioned(WORDS[one.verdict], one);
          return bar(one.onset, one.end, KIND_COLOURS[one.verdict ?? "open"], label);
        }),
    ];
    if (selected) {
      const name = selected.draft ? "New: S, N or U saves it; Esc drops it" : kindName(selected);
      spans.push({
        ...this.extent(selected),
        colour: KIND_COLOURS[labelOf(selected) ?? selected.kind] ?? KIND_COLOURS.open,
        label: captioned(WORDS[labelOf(selected)] ?? name, selected.verdict),
        shade: true,
        handles: true,
      });
    }
    return spans;
  }

  /** One question at a time, and only once `ready`: the EEG must never wait behind explanations. */
  async #explain(row, ready) {
    const wanted = () => row.key === this.#selectedKey && !this.#explanation;
    if (wanted()) await ready;
    if (!wanted()) return;
    const ask = (time) => {
      const { name, offset } = this.stay.fileAt(time);
      const query = {
        file: name,
        scoring: this.stay.asked.scoring,
        start: (time - offset).toFixed(9),
      };
      const failed = (error) => ({ ...UNEXPLAINED, reason: `No explanation. ${error.message}` });
      return json("explanation", query).catch(failed);
    };
    const answer = await ask(row.peak);
    const askFirst = !Number.isFinite(row.began) && row.first !== null && row.first < row.peak;
    const onset = wanted() && askFirst && (await ask(row.first));
    if (!wanted()) return;
    this.#explanation = { ...answer, onset };
    drawWhy(row, this.#explanation);
    this.drawPage();
  }

  /** In a day's overview a pixel spans minutes, so a click goes to the event that it was aimed at. */
  #jumpNear(time, reach) {
    const away = (event) => -overlap(event, { start: time, end: time });
    const [nearest] = this.events.sort((a, b) => away(a) - away(b));
    const inside = nearest && away(nearest) <= 0 && nearest.end - nearest.start > 2 * reach;
    if (nearest && away(nearest) <= reach && !inside) nearest.go();
    else this.jump(time);
  }

  /** Keeps the same EEG on the screen, though a file that has arrived may have moved the axis. */
  #stayInPlace(before) {
    if (this.stay.row(this.#selectedKey)) this.#draft = null;
    const was = before.findLast(({ offset }) => offset <= this.start) ?? before[0];
    const now = this.stay.state.files.find(({ name }) => name === was?.name);
    if (!now) {
      this.#selectedKey = this.#draft = this.ruler = null;
      this.files = [];
      this.start = this.#clamped(this.start);
    }
    const by = now ? now.offset - was.offset : 0;
    if (!by) return;
    this.start += by;
    this.cursor += by;
    this.ruler = null;
    this.#draft &&= { ...this.#draft, start: this.#draft.start + by, end: this.#draft.end + by };
    this.overview.shift(by);
  }

  #startFor(row) {
    return this.#clamped(Math.round(placeOf(row).start - LEAD * this.display.seconds));
  }

  #clamped(start) {
    return clamp(start, 0, Math.max(Math.ceil(this.stay.duration) - this.display.seconds, 0));
  }

  #keepCursorInView() {
    const { start, end } = this.page;
    const inView = start <= this.cursor && this.cursor <= end;
    this.start = this.#clamped(inView ? start : Math.round(this.cursor - (end - start) / 2));
    this.draw();
  }

  /** Times count from a file's start, which no later detection moves. */
  #linkFields() {
    const { stay, selected } = this;
    const { name, offset } = stay.fileAt(this.start);
    const place = this.queue.place;
    return {
      recording: name,
      t: rounded(this.start - offset),
      cursor: rounded(this.cursor - offset),
      ...this.display.settings,
      ...(selected && !selected.draft && { item: selected.key }),
      ...(place && place !== selected && { place: place.key }),
      ...(stay.state.isRun && { model: stay.state.scorings[stay.asked.scoring] }),
    };
  }
}
