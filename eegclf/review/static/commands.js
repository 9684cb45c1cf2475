// All that the reader can do, with its keys. Buttons, keys and the help are made from this table.

import { byId, counted, element, hint, showDialog } from "./dom.js";
import { json } from "./server.js";
import { clamp, overlap } from "./times.js";
import { WORDS } from "./verdicts.js";

const SHORTEST_S = 0.5;
const ADDED_S = 10;
const PLAY_MS = 400;

/** A stretch of the reader's own, which is not saved until it gets a verdict or a note. */
export function newStretch(station, start, end) {
  return { recording: station.recording.index, kind: "own", id: crypto.randomUUID(), start, end };
}

/** The extent with one edge, "start" or "end", moved as far towards `time` as it can go. */
export function withEdge(station, extent, edge, time) {
  const [least, most] =
    edge === "start"
      ? [0, extent.end - SHORTEST_S]
      : [extent.start + SHORTEST_S, station.recording.duration];
  const moved = clamp(Math.round(time * 10) / 10, least, most);
  return { ...extent, [edge]: Math.min(moved, station.recording.duration) };
}

/** Saves a stretch's new extent. One that was never saved is only changed. */
export async function resize(station, save, stretch, { start, end }) {
  const before = station.extent(stretch);
  const fields = {};
  if (start !== before.start) fields.onset = start;
  if (end !== before.end) fields.end = end;
  if (stretch.kind === "own" && !station.verdicts.on(stretch)) {
    station.select({ ...stretch, start, end });
  } else if (Object.keys(fields).length) {
    await save(() => station.verdicts.change(stretch, fields));
  }
}

/**
 * The commands, each { name, keys, repeats, atOnce, run }. `save(change)` runs a change and shows how
 * it went; it throws if the change was not saved.
 */
export function buildCommands(station, save) {
  const { verdicts, display, session } = station;
  let player = 0;

  const undecided = (stretch) => !verdicts.on(stretch)?.verdict;
  const isDraft = () => station.selected?.kind === "own" && !verdicts.on(station.selected);

  function selection() {
    if (!station.selected) hint("Nothing is selected. J goes to the queue; A adds a seizure here.");
    return station.selected;
  }

  async function step(by) {
    const queue = station.queue;
    const next = queue[station.positionIn(queue) + by];
    if (next) await station.visit(next);
    else hint(by > 0 ? "This is the end of the queue. B looks further." : "This is the first.");
  }

  async function stepInTime(by) {
    const beyond = station.events.filter(({ start }) => by * (start - station.cursor) > 0);
    if (beyond.length) await beyond.at(by > 0 ? 0 : -1).go();
    else hint(`This recording has no ${by > 0 ? "later" : "earlier"} event.`);
  }

  async function nextUndecided() {
    const queue = station.queue;
    const position = station.positionIn(queue) + 1;
    const next = [...queue.slice(position), ...queue.slice(0, position)].find(undecided);
    if (next) await station.visit(next);
    else hint("All are decided. B looks further, F finishes the recording, and X exports.");
  }

  async function judge(verdict) {
    const stretch = selection();
    if (!stretch) return;
    if (station.isOutOfSight(stretch)) {
      hint("The selected stretch is far from this page. C returns to it; A adds a seizure here.");
      return;
    }
    await save(() => verdicts.change(stretch, { verdict }));
    station.select(stretch);
    if (verdict === "seizure")
      hint("Seizure. Check its onset, and its end (Shift+C). J goes to the next.");
    else if (stretch.kind !== "own" && stretch.kind !== "known") {
      const extent = station.extent(stretch);
      const known = station.recording.known.some(
        ([start, end]) => overlap(extent, { start, end }) > 0,
      );
      hint(
        `${WORDS[verdict]}${known ? ", which overrules a known seizure" : ""}. Z takes it back.`,
      );
      await nextUndecided();
    }
  }

  async function add() {
    const { selected, cursor, recording } = station;
    const start = clamp(Math.round(cursor * 10) / 10, 0, recording.duration - SHORTEST_S);
    const stretch =
      isDraft() && overlap(selected, station.page) > 0
        ? selected
        : newStretch(station, start, Math.min(start + ADDED_S, recording.duration));
    await save(() => verdicts.change(stretch, { verdict: "seizure" }));
    station.select(stretch);
    hint("Seizure added. Drag its end, or put the cursor there and press E.");
  }

  async function edgeAtCursor(edge) {
    if (!selection()) return;
    const extent = station.extent(station.selected);
    if (edge === "start" ? station.cursor >= extent.end : station.cursor <= extent.start) {
      hint("The onset must lie before the end. Move the other edge first.");
    } else
      await resize(
        station,
        save,
        station.selected,
        withEdge(station, extent, edge, station.cursor),
      );
  }

  async function replay(direction) {
    if (!{ undo: verdicts.canUndo, redo: verdicts.canRedo }[direction]) {
      hint(`Nothing to ${direction}.`);
      return;
    }
    let step;
    const change = async () => {
      step = await verdicts[direction]();
    };
    await save(change, { again: false });
    if (step.stretch) await station.visit(step.stretch);
    hint({ undo: "Undone.", redo: "Redone." }[direction]);
  }

  async function more() {
    const first = station.showMore();
    await (first ? station.visit(first) : station.draw());
    if (!first) hint("There is nothing more to show.");
  }

  function cycleAtCursor() {
    const found = station.stretchesAt(station.cursor);
    const position = found.findIndex((stretch) => station.isSelected(stretch));
    station.select(found[(position + 1) % found.length] ?? null);
  }

  async function finish() {
    const { index, name } = station.recording;
    const finished = !verdicts.isFinished(index);
    const open = station.queue.filter(
      (stretch) =>
        stretch.recording === index && stretch.kind.endsWith("alarm") && undecided(stretch),
    );
    const text = [
      `You declare that ${name} holds no seizure but those marked and known. The rest of it ` +
        "then trains and is scored as normal EEG.",
      open.length
        ? `Unsure stretches stay out, and so do its undecided alarms: ${open.length}.`
        : "Unsure stretches stay out.",
    ];
    if (finished && !(await showDialog("Finish this recording?", paragraphs(text), "Finish")))
      return;
    await save(() => verdicts.finish(index, station.scoring, finished));
  }

  async function exportLabels() {
    const touched = (_, index) => verdicts.of(index).length || verdicts.isFinished(index);
    if (!session.recordings.some(touched)) {
      hint("Nothing to export yet. S, N or U gives a verdict, and F finishes a recording.");
      return;
    }
    const { command, exports, files } = await json("export", "POST").catch((error) => {
      throw new Error(`Not exported. ${error.message}`);
    });
    const total = session.recordings.length;
    const open = session.recordings.filter((_, index) => !verdicts.isFinished(index)).length;
    const text = [
      `${counted(files.length, "file")} in ${exports}: labels.csv, EDF+ annotations for each ` +
        "recording, and an SzCORE table for each that is finished or has a seizure.",
      open &&
        `Not finished: ${open} of ${counted(total, "recording")}. There, only what you judged is labelled, and SzCORE tables are named incomplete. F finishes one.`,
      "To teach the detector what you found:",
    ];
    await showDialog("Exported", [
      ...paragraphs(text.filter(Boolean)),
      element("code", {}, command),
    ]);
  }

  function play() {
    const wasPlaying = player;
    stopPlaying();
    if (wasPlaying) return;
    hint("Playing. Any key stops it.");
    player = setInterval(async () => {
      if (byId("traces").ariaBusy === "true") return;
      if (!(await station.scroll(display.seconds))) stopPlaying();
    }, PLAY_MS);
  }

  function stopPlaying() {
    clearInterval(player);
    player = 0;
  }

  const cycle = (id) => display.step(id, 1, { around: true });

  function montage() {
    if (!cycle("montage")) hint("Other montages need single electrodes, which this file lacks.");
  }

  async function fitGain() {
    await station.drawPage();
    if (byId("cover").hidden) display.set("gain", station.viewer.fittingGain());
  }

  async function turnRecording(by) {
    const total = session.recordings.length;
    await station.visitRecording((station.recording.index + by + total) % total);
  }

  function peak() {
    if (!Number.isFinite(selection()?.peak)) return;
    station.jump(station.selected.peak + station.recording.window / 2);
  }

  function remarks() {
    const notes = [...new Set([...station.recording.notes, ...session.notes])];
    return showDialog("Remarks", paragraphs(notes.length ? notes : ["There are none."]));
  }

  function help() {
    const rows = Object.entries(groups).flatMap(([title, commands]) => [
      element("h3", {}, title),
      ...Object.values(commands).map(([keys, text]) =>
        element("div", {}, element("span", {}, element("kbd", {}, keys.split(" ")[0])), text),
      ),
    ]);
    const mouse =
      "On the EEG, click to place the cursor, drag an edge to move it, drag elsewhere to mark a " +
      "stretch, and scroll to move in time. On the overview, click or drag to go there, and " +
      "scroll to zoom. There, dashes are the threshold, black ticks the file's annotations, " +
      "dark grey is unusable and light grey a gap.";
    return showDialog("Keys", [
      element("div", { className: "keys" }, ...rows),
      ...paragraphs([mouse]),
    ]);
  }

  const edit = (id) => {
    byId(id).focus();
    if (id !== "note") byId(id).select();
  };
  const nudge = (pages) => station.moveCursor(station.cursor + pages * display.seconds);
  const groups = {
    Queue: {
      next: ["J", "Next", () => step(1)],
      previous: ["K", "Previous", () => step(-1)],
      undecided: ["Shift+J", "Next undecided", nextUndecided],
      more: ["B", "Look below the threshold", more],
      onset: [
        "C",
        "Back to the selected onset",
        () => selection() && station.visit(station.selected),
      ],
      end: [
        "Shift+C",
        "To the selected end",
        () => selection() && station.showEnd(station.selected),
      ],
      peak: ["P", "To its highest score", peak],
      pick: ["V", "Select what lies at the cursor", cycleAtCursor],
    },
    Verdicts: {
      seizure: ["S", "Seizure", () => judge("seizure")],
      normal: ["N", "Not seizure, and on to the next", () => judge("normal")],
      unsure: ["U", "Unsure, and on to the next", () => judge("unsure")],
      add: ["A", "Add a seizure at the cursor", add],
      setOnset: ["O", "Put the onset at the cursor", () => edgeAtCursor("start")],
      setEnd: ["E", "Put the end at the cursor", () => edgeAtCursor("end")],
      note: ["T", "Write a note", () => selection() && edit("note")],
      clear: [
        "Delete Backspace",
        "Remove the verdict",
        () => selection() && save(() => verdicts.remove(station.selected)),
      ],
      undo: ["Z Ctrl+Z", "Undo", () => replay("undo")],
      redo: ["Shift+Z Ctrl+Shift+Z Ctrl+Y", "Redo", () => replay("redo")],
      finish: ["F", "Finish the recording, or reopen it", finish],
      export: ["X", "Export labels", exportLabels],
    },
    About: {
      remarks: ["W", "Remarks on the recording and model", remarks],
      help: ["?", "These keys", help],
    },
    Moving: {
      forward: ["→ PageDown", "Next page", () => station.scroll(display.seconds)],
      back: ["← PageUp", "Previous page", () => station.scroll(-display.seconds)],
      later: ["Shift+→", "A second on", () => station.scroll(1)],
      earlier: ["Shift+←", "A second back", () => station.scroll(-1)],
      right: [".", "Cursor right; > is finer", () => nudge(1 / 30)],
      left: [",", "Cursor left; < is finer", () => nudge(-1 / 30)],
      nextEvent: ["] D", "Next alarm, seizure or annotation in time", () => stepInTime(1)],
      previousEvent: ["[ Shift+D", "The previous one", () => stepInTime(-1)],
      play: ["Space", "Turn the pages by themselves", play],
      go: ["G", "Go to a time", () => edit("time")],
      first: ["Home", "The start", () => station.jump(0)],
      last: ["End", "The end", () => station.jump(station.recording.duration)],
      nextRecording: ["R", "Next recording", () => turnRecording(1)],
      previousRecording: ["Shift+R", "Previous recording", () => turnRecording(-1)],
    },
    Display: {
      larger: ["↑", "Larger traces", () => display.step("gain", -1)],
      smaller: ["↓", "Smaller traces", () => display.step("gain", 1)],
      fit: ["0", "Fit the gain to this page", fitGain],
      shorter: ["+ =", "Fewer seconds a page", () => display.step("seconds", -1)],
      longer: ["- _", "More seconds a page", () => display.step("seconds", 1)],
      montage: ["M", "Next montage", montage],
      highPass: ["H", "Next high-pass filter", () => cycle("highPass")],
      lowPass: ["L", "Next low-pass filter", () => cycle("lowPass")],
      notch: ["Q", "Next notch filter", () => cycle("notch")],
      zoomIn: ["I", "Zoom the overview in", () => station.overview.zoom(1 / 3, station.cursor)],
      zoomOut: ["Shift+I", "Zoom it out", () => station.overview.zoom(3, station.cursor)],
    },
  };
  const table = {
    ...Object.assign({}, ...Object.values(groups)),
    drop: ["Escape", "", () => isDraft() && station.select(station.firstOnPage(station.queue))],
    fineRight: [">", "", () => station.moveCursor(station.cursor + 0.1)],
    fineLeft: ["<", "", () => station.moveCursor(station.cursor - 0.1)],
  };
  const mayRepeat = { ...groups.Moving, ...groups.Display, fineRight: true, fineLeft: true };
  const commands = Object.entries(table).map(([name, [keys, , run]]) => ({
    name,
    keys: keys.split(" "),
    repeats: name in mayRepeat && name !== "play",
    // What is typed next is text, and must not be taken for commands while a save is under way.
    atOnce: name === "note" || name === "go",
    run,
  }));
  return { commands, stopPlaying };
}

function paragraphs(texts) {
  return texts.map((text) => element("p", {}, text));
}
