// Where the reader is: the recording, the page, the cursor and the selected stretch, all on screen.

import { Display } from "./display.js";
import { byId, counted, fill, hint, setOptions } from "./dom.js";
import { KIND_COLOURS, Overview } from "./overview.js";
import { json, REFUSED, SignalSource } from "./server.js";
import { drawQueue, drawStretch, drawWhy, kindName } from "./sidebar.js";
import { clamp, duration, overlap, parseTime, timeText } from "./times.js";
import { extentOf, idOf, WORDS } from "./verdicts.js";
import { elapsed, TraceViewer } from "./viewer.js";

// Shown only when the reader asks for more.
const FURTHER = ["caught", "near-miss"];
const MORE_AT_ONCE = 10;
// The share of a page that lies before an onset.
const LEAD = 0.2;
// A selected stretch further from the page than this is probably not the one that is meant.
const OUT_OF_SIGHT_S = 60;
// A reader who steps on sooner than this needs no explanation of what they passed.
const EXPLAIN_AFTER_MS = 150;
const UNEXPLAINED = { shares: [], louder: [], sources: [] };

const keyOf = (stretch) => `${stretch.recording} ${idOf(stretch)}`;
const same = (a, b) => Boolean(a && b) && a.recording === b.recording && idOf(a) === idOf(b);

export class Station {
  scoring = 0;
  recording = null;
  start = 0;
  cursor = 0;
  selected = null;
  /** The selected stretch's extent while it is being dragged. */
  dragged = null;
  #items = [];
  #more = 0;
  #lastInQueue = null;
  #source = null;
  #explanation = null;
  #explaining = Promise.resolve();
  #pageNumber = 0;
  #linkTimer = 0;

  constructor(session, verdicts) {
    Object.assign(this, { session, verdicts });
    this.viewer = new TraceViewer(byId("traces"));
    this.display = new Display(() => this.#keepCursorInView());
    this.overview = new Overview(byId("overview"), byId("marker"), session.spectrogram, {
      time: (time) => this.jump(time),
      event: (time, reach) => this.#jumpNear(time, reach),
    });
    setOptions(byId("scoring"), [...session.scorings.entries()]);
    byId("scoring").hidden = !session.isRun;
    byId("simulated").hidden = !session.simulated;
    setOptions(byId("recording"), [...session.recordings.map(({ name }) => name).entries()]);
  }

  /** The page that is shown, as a stretch. */
  get page() {
    return { start: this.start, end: this.start + this.display.seconds };
  }

  /** What the queue lists: the model's items, and then the reader's own. */
  get queue() {
    const further = this.#items.filter(({ kind }) => FURTHER.includes(kind));
    const asked = new Set(further.slice(0, this.#more));
    const items = this.#items.filter(
      (item) =>
        !FURTHER.includes(item.kind) ||
        asked.has(item) ||
        this.verdicts.on(item)?.id === idOf(item),
    );
    const answers = new Set(items.map((item) => this.verdicts.on(item)));
    const own = this.session.recordings.flatMap((_, recording) =>
      this.verdicts
        .of(recording)
        .filter((verdict) => !answers.has(verdict))
        .map((verdict) => ({ recording, kind: "own", id: verdict.id, ...extentOf(verdict) })),
    );
    return [...items, ...own];
  }

  /** The position in the queue that the reader last stood at, or -1. */
  positionIn(queue) {
    return queue.findIndex((stretch) => same(stretch, this.#lastInQueue));
  }

  /** Where a stretch lies, after the reader has moved its edges. */
  extent(stretch) {
    if (this.dragged && stretch === this.selected) return this.dragged;
    const verdict = this.verdicts.on(stretch);
    return verdict ? extentOf(verdict) : { start: stretch.start, end: stretch.end };
  }

  /** All that can be selected in this recording. */
  get stretches() {
    const { index: recording, known } = this.recording;
    const all = [
      ...this.queue,
      ...this.#items.filter(({ kind }) => kind === "caught"),
      ...known.map(([start, end]) => ({ recording, kind: "known", start, end })),
    ].filter((stretch) => stretch.recording === recording);
    const seen = new Set();
    return all.filter((stretch) => !seen.has(keyOf(stretch)) && seen.add(keyOf(stretch)));
  }

  stretchesAt(time) {
    const moment = { start: time, end: time };
    return this.stretches.filter((stretch) => overlap(this.extent(stretch), moment) >= 0);
  }

  /** This recording's stretches and annotations in order of time, each { start, end, go() }. */
  get events() {
    return [
      ...this.stretches.map((one) => ({ ...this.extent(one), go: () => this.visit(one) })),
      ...this.recording.marks.map(({ time }) => ({
        start: time,
        end: time,
        go: () => this.jump(time),
      })),
    ].sort((a, b) => a.start - b.start);
  }

  isOutOfSight(stretch) {
    return overlap(this.extent(stretch), this.page) < -OUT_OF_SIGHT_S;
  }

  /** A time of this recording as the toolbar wants it: by the clock, or elapsed. */
  timeText(time, tenths = false) {
    return timeText(this.recording, time, { clock: this.display.showsClock, tenths });
  }

  parseTime(text, near) {
    return parseTime(this.recording, text, { clock: this.display.showsClock, near });
  }

  isSelected(stretch) {
    return same(stretch, this.selected);
  }

  /** Opens what the address names or, without that, the first undecided item. */
  async followLink() {
    const link = new URLSearchParams(location.hash.slice(1));
    const named = this.session.recordings.findIndex(({ name }) => name === link.get("recording"));
    await this.useScoring(Math.max(this.session.scorings.indexOf(link.get("model")), 0));
    if (named < 0 && link.has("recording")) hint("The link names a recording that is not here.");
    if (named < 0) return this.begin();
    await this.open(named);
    const time = Number(link.get("t")) || 0;
    this.jump(time + this.display.seconds / 2);
  }

  async useScoring(scoring) {
    this.#items = await json(`queue?scoring=${scoring}`);
    this.scoring = byId("scoring").value = scoring;
    this.#more = 0;
  }

  async begin() {
    const queue = this.queue;
    const first = queue.find((stretch) => !this.verdicts.on(stretch)?.verdict) ?? queue[0];
    await (first ? this.visit(first) : this.visitRecording(this.recording?.index ?? 0));
  }

  /** Lengthens the queue, and returns the first new item, if there is one. */
  showMore() {
    const before = new Set(this.queue.map(keyOf));
    this.#more += MORE_AT_ONCE;
    return this.queue.find((stretch) => !before.has(keyOf(stretch)));
  }

  async open(index) {
    if (this.recording?.index === index && this.recording.scoring === this.scoring) return;
    const facts = await json(`recordings/${index}?scoring=${this.scoring}`);
    this.recording = { index, scoring: this.scoring, ...this.session.recordings[index], ...facts };
    this.#source = new SignalSource(this.recording);
    this.selected = null;
    this.display.fit(this.recording);
  }

  async visitRecording(index) {
    await this.open(index);
    this.jump(0);
  }

  /** Selects a stretch, and resolves once its onset is on the screen. */
  async visit(stretch) {
    await this.open(stretch.recording);
    this.cursor = this.extent(stretch).start;
    this.start = this.#startFor(stretch);
    this.select(stretch);
    await this.drawPage();
    const queue = this.queue;
    for (const by of [1, -1]) {
      const other = queue[this.positionIn(queue) + by];
      if (other?.recording !== this.recording.index) continue;
      this.#source.prepare(this.#kind, this.#startFor(other), this.display.seconds);
    }
  }

  showEnd(stretch) {
    this.cursor = this.extent(stretch).end;
    this.start = this.#clamped(Math.round(this.cursor - this.display.seconds / 2));
    return this.drawPage();
  }

  select(stretch) {
    if (!same(stretch, this.selected)) this.#explanation = null;
    this.selected = stretch;
    if (this.queue.some((other) => same(other, stretch))) this.#lastInQueue = stretch;
    const drawn = this.draw();
    drawWhy(stretch, this.#explanation);
    if (!Number.isFinite(stretch?.peak)) return;
    const ready = drawn.then(() => new Promise((resolve) => setTimeout(resolve, EXPLAIN_AFTER_MS)));
    this.#explaining = this.#explaining.then(() => this.#explain(stretch, ready));
  }

  /** Centres the page on a time, and selects what lies on it. */
  jump(time) {
    this.start = this.#clamped(Math.round(time - this.display.seconds / 2));
    this.cursor = clamp(time, 0, this.recording.duration);
    this.select(this.firstOnPage([this.selected, ...this.queue]));
  }

  /** The first of these stretches that reaches into the page, or null. */
  firstOnPage(stretches) {
    const onPage = (stretch) =>
      stretch?.recording === this.recording.index && overlap(this.extent(stretch), this.page) > 0;
    return stretches.find(onPage) ?? null;
  }

  /** Moves the page, over any gap that would fill it. Resolves to whether it moved. */
  async scroll(seconds) {
    const [before, length] = [this.start, this.display.seconds];
    const { segments } = this.recording;
    let start = before + seconds;
    if (!segments.some(([onset, end]) => onset < start + length && end > start)) {
      const ahead = segments.find(([onset]) => onset > start)?.[0] ?? start;
      const behind = segments.findLast(([, end]) => end <= start)?.[1] ?? start;
      start = seconds > 0 ? Math.floor(ahead) - 1 : Math.ceil(behind) + 1 - length;
    }
    this.start = this.#clamped(start);
    this.cursor = clamp(this.cursor + this.start - before, 0, this.recording.duration);
    // A seizure stays selected, since the reader may be looking for its onset or end.
    const { selected } = this;
    const held =
      selected &&
      (!this.isOutOfSight(selected) || this.verdicts.on(selected)?.verdict === "seizure");
    const met = !held && this.firstOnPage(this.queue);
    if (met) this.select(met);
    await this.drawPage();
    return this.start !== before;
  }

  moveCursor(time) {
    this.cursor = clamp(time, 0, this.recording.duration);
    this.#keepCursorInView();
  }

  draw() {
    const queue = this.queue;
    const { session, verdicts, selected, recording } = this;
    const verdict = selected && verdicts.on(selected);
    let position = queue.findIndex((stretch) => same(stretch, selected));
    if (position < 0 && verdict) position = queue.findIndex((one) => verdicts.on(one) === verdict);
    drawQueue(queue, { session, verdicts, selected: position, clock: this.display.wantsClock });
    const extent = selected && this.extent(selected);
    drawStretch(selected, verdict, extent, (time) => this.timeText(time, true));
    const hidden = this.#items.filter(({ kind }) => FURTHER.includes(kind)).slice(this.#more);
    byId("more").disabled = !hidden.length;
    byId("more").firstChild.textContent =
      hidden[0]?.kind === "caught" ? "Show caught seizures" : "Look below the threshold";
    byId("undo").disabled = !verdicts.canUndo;
    const finished = verdicts.isFinished(recording.index);
    byId("finished").ariaPressed = finished;
    byId("finished").firstChild.textContent = finished ? "Finished" : "Finish recording";
    session.recordings.forEach(({ name }, index) => {
      byId("recording").options[index].text = verdicts.isFinished(index) ? `${name} ✓` : name;
    });
    byId("recording").value = recording.index;
    const facts = [recording.patient, recording.date, duration(recording.duration)];
    if (!session.isRun) facts.push(`model ${session.scorings[0]}`);
    const { pairs, scoredPairs } = recording;
    if (scoredPairs.length < pairs.length) facts.push(`scored on ${scoredPairs.join(", ")}`);
    byId("facts").textContent = byId("facts").title = facts.filter(Boolean).join(" · ");
    const remarks = [...new Set([...session.notes, ...recording.notes])];
    const warnings = remarks.filter((text) => text.startsWith("Warning")).length;
    Object.assign(byId("remarks"), { hidden: !remarks.length, className: warnings ? "warns" : "" });
    byId("remarks").firstChild.textContent = warnings
      ? counted(warnings, "warning")
      : counted(remarks.length, "remark");
    document.title = `${recording.name} – eegclf review`;
    return this.drawPage();
  }

  async drawPage() {
    const { recording, start, display } = this;
    const { seconds, montage } = display;
    const number = ++this.#pageNumber;
    const timeLabel = (time) => this.timeText(time);
    const verdicts = this.verdicts.of(recording.index).map((verdict) => ({
      ...extentOf(verdict),
      id: verdict.id,
      colour: KIND_COLOURS[verdict.verdict ?? "open"],
      label: [WORDS[verdict.verdict], verdict.note].filter(Boolean).join(": "),
    }));
    const clock = display.showsClock ? recording.clock : null;
    this.overview.draw({ recording, start, seconds, verdicts, timeLabel, clock });
    fill("time", timeLabel(start));
    this.#writeLink();
    const canvas = byId("traces");
    canvas.ariaBusy = true;
    let problem = "";
    try {
      const signal = await this.#source.page(this.#kind, start, seconds);
      if (number !== this.#pageNumber) return;
      this.viewer.draw({
        ...{ signal, start, seconds, montage, timeLabel },
        gain: display.gain,
        filters: display.filters,
        ...this.#leading(),
        spans: this.#spans(verdicts),
        marks: recording.marks,
        cursor: this.cursor,
      });
      canvas.ariaLabel = `EEG of ${recording.name} from ${elapsed(start)}, ${seconds} s`;
    } catch (error) {
      if (number !== this.#pageNumber) return;
      problem = `This page cannot be shown. ${error.message}`;
      if (error.cause === REFUSED) problem += " If it has moved, review it again with --data.";
    }
    canvas.ariaBusy = false;
    Object.assign(byId("cover"), { textContent: problem, hidden: !problem });
  }

  /** The channels to mark. A seizure spreads, so they are the nearest explained window's. */
  #leading() {
    const { selected, recording, page } = this;
    if (!Number.isFinite(selected?.peak) || overlap(this.extent(selected), page) <= 0) return {};
    const atPeak = this.#explanation;
    const names = ({ shares, louder }) => [...shares.map(([name]) => name), ...louder];
    const windows = [[selected.peak, atPeak ? names(atPeak) : selected.channels]];
    if (atPeak?.onset) windows.push([atPeak.onset.start, names(atPeak.onset)]);
    const away = ({ leadingSpan }) =>
      Math.abs(leadingSpan.start + recording.window / 2 - this.cursor);
    return windows
      .map(([start, leading]) => ({
        leading,
        leadingSpan: { start, end: start + recording.window },
      }))
      .sort((a, b) => away(a) - away(b))[0];
  }

  #spans(verdicts) {
    const { recording, selected } = this;
    const bars = (list, colour, label, lane) =>
      list.map(([start, end]) => ({ start, end, colour, label, lane }));
    const verdict = selected && this.verdicts.on(selected);
    const spans = [
      ...bars(recording.unusable, KIND_COLOURS.open, "Unusable: not scored", "bottom"),
      ...bars(recording.known, KIND_COLOURS.known, "Known seizure", "bottom"),
      ...bars(recording.alarms, KIND_COLOURS.alarm, "Alarm"),
      ...verdicts.filter(({ id }) => id !== verdict?.id),
    ];
    if (selected) {
      const draft = selected.kind === "own" && !verdict;
      const name = draft ? "New: S, N or U saves it; Esc drops it" : kindName(selected, verdict);
      spans.push({
        ...this.extent(selected),
        colour: KIND_COLOURS[verdict?.verdict ?? selected.kind] ?? KIND_COLOURS.open,
        label: [WORDS[verdict?.verdict] ?? name, verdict?.note].filter(Boolean).join(": "),
        shade: true,
        handles: true,
      });
    }
    return spans;
  }

  /** One question at a time, and only once `ready`: the EEG must never wait behind explanations. */
  async #explain(stretch, ready) {
    const wanted = () => this.isSelected(stretch) && !this.#explanation;
    if (wanted()) await ready;
    if (!wanted()) return;
    const ask = (start) =>
      json(`recordings/${stretch.recording}/explanation?scoring=${this.scoring}&start=${start}`)
        .catch((error) => ({ ...UNEXPLAINED, reason: `No explanation. ${error.message}` }))
        .then((found) => ({ ...found, start }));
    const { starts, scores } = this.recording;
    const first = starts.find((start, index) => start >= stretch.start && scores[index] !== null);
    const answer = await ask(stretch.peak);
    const onset = wanted() && first < stretch.peak && (await ask(first));
    if (!wanted()) return;
    this.#explanation = { ...answer, onset };
    drawWhy(stretch, this.#explanation);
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

  /** The rows that the montage is made from. */
  get #kind() {
    return this.display.montage === "stored" ? "pairs" : "electrodes";
  }

  #startFor(stretch) {
    return this.#clamped(Math.round(this.extent(stretch).start - LEAD * this.display.seconds));
  }

  #clamped(start) {
    return clamp(start, 0, Math.max(Math.ceil(this.recording.duration) - this.display.seconds, 0));
  }

  #keepCursorInView() {
    const { start, end } = this.page;
    const inView = start <= this.cursor && this.cursor <= end;
    this.start = this.#clamped(inView ? start : Math.round(this.cursor - (end - start) / 2));
    this.draw();
  }

  #writeLink() {
    // Browsers limit how often the address may change.
    this.#linkTimer ||= setTimeout(() => {
      this.#linkTimer = 0;
      const link = new URLSearchParams({ recording: this.recording.name, t: this.start });
      if (this.session.isRun) link.set("model", this.session.scorings[this.scoring]);
      history.replaceState(null, "", `#${link}`);
    }, 100);
  }
}
