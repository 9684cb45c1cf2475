// All that the reader can do, with its keys. Buttons, keys and the help are made from this table.

import { askToFinish, exportAndShow } from "./dialogs.js";
import { byId, element, hint, paragraphs, showDialog } from "./dom.js";
import { remarksOf } from "./header.js";
import { awaitsVerdict, labelOf, newStretch, placeOf, WORDS } from "./stay.js";
import { clamp, overlap } from "./times.js";

const SHORTEST_S = 0.5;
const ADDED_S = 10;
const FURTHEST_EDGE_S = 3600;
const MORE_AT_ONCE = 10;
const PLAY_MS = 400;
// Nobody has read an alarm that was on the screen for less than this.
const GLANCE_MS = 300;

/** The extent with one edge, "start" or "end", moved as far towards `time` as it can go. */
export function withEdge(station, extent, edge, time) {
  const [least, most] =
    edge === "start"
      ? [0, extent.end - SHORTEST_S]
      : [extent.start + SHORTEST_S, station.stay.duration];
  const moved = clamp(Math.round(time * 10) / 10, least, most);
  return { ...extent, [edge]: Math.min(moved, station.stay.duration) };
}

/** Saves a row's new extent. A draft is only changed. */
export async function resize(station, save, row, { start, end }) {
  const before = station.extent(row);
  const fields = {};
  if (start !== before.start) fields.onset = start;
  if (end !== before.end) fields.end = end;
  if (row.draft) station.select({ ...row, start, end });
  else if (Object.keys(fields).length) await save(station.stay.edit([row], fields));
}

/** A draft that starts at the cursor. */
export function draftAtCursor({ cursor, stay }, seconds) {
  const start = clamp(Math.round(cursor * 10) / 10, 0, stay.duration - SHORTEST_S);
  return newStretch(start, Math.min(start + seconds, stay.duration));
}

/**
 * The `commands` of the page and those `onCards`, each
 * { name, keys, repeats, atOnce, run }. `save(action)` runs an action, shows how it
 * went, and resolves to whether there was a remark on it; it throws if the action was not saved.
 */
export function buildCommands(station, save, alike) {
  const { stay, queue, display } = station;
  let player = 0;
  /** The row that the last verdict led to: { key, verdict, shownAt }. */
  let ledTo = null;

  function selection() {
    if (!station.selected) hint("Nothing is selected. J goes to the queue; A adds a seizure here.");
    return station.selected;
  }

  async function step(by) {
    const [next] = queue.beyond(by);
    const { place } = queue;
    const isAway = place && (place !== station.selected || !station.isOnPage(place));
    if (next || isAway) await station.visit(next ?? place);
    else hint(by > 0 ? "This is the end of the queue. B looks further." : "This is the first.");
  }

  async function stepInTime(by) {
    // A long stay opens before its annotations and known seizures are read. This waits for them.
    if (await stay.refresh(() => true)) station.draw();
    const beyond = station.events.filter(({ start }) => by * (start - station.cursor) > 0);
    if (beyond.length) await beyond.at(by > 0 ? 0 : -1).go();
    else hint(`There is no ${by > 0 ? "later" : "earlier"} event.`);
  }

  async function nextUndecided() {
    const next = [...queue.beyond(1), ...queue.rows].find(awaitsVerdict);
    const others = stay.state.patients.some(
      (one) => one.undecided && one.name !== stay.state.patient,
    );
    if (next) await station.visit(next);
    else if (others) hint("All listed are decided. F finishes, and R goes to the next patient.");
    else hint("All listed are decided. B looks further, F finishes, and X exports.");
  }

  async function judge(verdict) {
    const row = selection();
    if (!row) return;
    if (!byId("cover").hidden) {
      hint("No verdict is given on EEG that cannot be shown.");
      return;
    }
    if (station.isOutOfSight(row)) {
      hint("The selected stretch is far from this page. C returns to it; A adds a seizure here.");
      return;
    }
    if (labelOf(row) === "seizure" && verdict !== "seizure" && !station.isOnPage(row)) {
      hint("The selected seizure is off this page. C returns to it.");
      return;
    }
    const isRepeat = ledTo?.key === row.key && ledTo.verdict === verdict;
    if (isRepeat && performance.now() - ledTo.shownAt < GLANCE_MS) {
      hint("A double press counts once. This one is not judged yet.");
      return;
    }
    const standing = () => stay.state.known.filter(([, , answer]) => answer === null).length;
    const known = standing();
    if (await save(stay.edit([row], { verdict }))) return;
    if (verdict === "seizure") {
      hint("Seizure. Check its onset, and its end (Shift+C). J goes to the next.");
    } else if (standing() < known) {
      hint(`${WORDS[verdict]}, which overrules a known seizure. Z takes it back.`);
    } else {
      hint(`${WORDS[verdict]}. Z takes it back.`);
      // A reader who pages through the EEG, or drew this stretch, stays where they are.
      if (row.key !== queue.place?.key || row.kind === "own") return;
      await nextUndecided();
      const { key } = station.selected ?? row;
      ledTo = key === row.key ? null : { key, verdict, shownAt: performance.now() };
    }
  }

  async function add() {
    const { selected, cursor } = station;
    const isDrawn = selected?.draft && overlap(selected, station.page) > 0;
    const row = isDrawn ? selected : draftAtCursor(station, ADDED_S);
    const marked = station
      .rowsAt(Math.max(cursor, row.start))
      .find(
        (one) =>
          !one.repeat &&
          (labelOf(one) === "seizure" || (!labelOf(one) && /known|missed/.test(one.kind))),
      );
    if (marked && !isDrawn) {
      hint("This is a seizure already. Drag its edges, or put the cursor there and press O or E.");
      await station.select(marked);
      return;
    }
    if (!(await save(stay.edit([row], { verdict: "seizure" })))) {
      hint("Seizure added. Drag its end, or put the cursor there and press E.");
    }
    await station.select(stay.row(row.key));
  }

  async function clear() {
    const row = selection();
    if (row && !station.isOnPage(row))
      hint("The selected stretch is off this page. C returns to it.");
    else if (row?.verdict && !(await save(stay.edit([row], { remove: true }))))
      hint("Removed. Z takes it back.");
  }

  async function edgeAtCursor(edge) {
    const row = selection();
    if (!row) return;
    const extent = station.extent(row);
    if (edge === "start" ? station.cursor >= extent.end : station.cursor <= extent.start) {
      hint("The onset must lie before the end. Move the other edge first.");
    } else if (overlap(extent, station.page) < -FURTHEST_EDGE_S) {
      hint("The selected stretch is over an hour away. Type its times, if you mean it.");
    } else await resize(station, save, row, withEdge(station, extent, edge, station.cursor));
  }

  async function replay(direction) {
    if (!stay.can(direction)) {
      hint(`Nothing to ${direction}.`);
      return;
    }
    let row;
    const action = async () => {
      row = await stay.replay(direction);
    };
    await save(action, { again: false });
    if (row)
      await station.visit(
        stay.row(row.key) ?? { ...row, ...placeOf(row), verdict: null, draft: true, queued: false },
      );
    hint({ undo: "Undone.", redo: "Redone." }[direction]);
  }

  async function more() {
    const before = new Set(stay.state.rows.filter((row) => row.queued).map(({ key }) => key));
    await stay.load({ more: stay.asked.more + MORE_AT_ONCE });
    const first = stay.state.rows.find((row) => row.queued && !before.has(row.key));
    await (first ? station.visit(first) : station.draw());
    if (!first) hint("There is nothing more to show.");
  }

  function group() {
    const row = selection();
    if (row?.group) alike.showGroup(row);
    else if (stay.state.isRun) hint("A result folder of eegclf run has no groups.");
    else if (row) hint("Only alarms are in groups. / finds the look-alikes of any stretch.");
  }

  /** What was undone is shown, so the cards make way if it is not among them. */
  async function replayOnCards(direction) {
    const could = stay.can(direction);
    await replay(direction);
    if (could && !alike.holds(station.selected)) alike.close();
  }

  function cycleAtCursor() {
    const found = station.rowsAt(station.cursor);
    station.select(found[(found.indexOf(station.selected) + 1) % found.length] ?? null);
  }

  async function finish() {
    // New EEG may arrive while the dialog is open, and the reader has not seen that.
    const { files } = stay.state;
    const asked = await askToFinish(station);
    if (asked) await save(stay.action(asked, null, files));
  }

  async function copyLink() {
    await navigator.clipboard.writeText(station.link.write());
    hint("The link to this page is copied. It works while this server runs.");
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

  async function turnPatient(by) {
    const { patients, patient } = stay.state;
    const position = patients.findIndex(({ name }) => name === patient) + by;
    if (patients.length === 1) hint("There is only this patient.");
    else await station.turnTo({ patient: patients.at(position % patients.length).name });
  }

  const keep = { keep: true };
  const peak = () =>
    Number.isFinite(selection()?.peak) &&
    station.jump(station.selected.peak + stay.state.window / 2, keep);

  function remarks() {
    const notes = remarksOf(stay, station.files[0]).map(({ text }) => text);
    return showDialog("Remarks", paragraphs(notes.length ? notes : ["There are none."]));
  }

  function drop() {
    station.ruler = null;
    return station.select(station.selected?.draft ? station.firstOnPage() : station.selected);
  }

  function showDropped() {
    byId("filter").value = "dropped";
    return station.begin();
  }

  function help() {
    const rows = Object.entries(groups).flatMap(([title, commands]) => [
      element("h3", {}, title),
      ...Object.values(commands).map(([keys, text]) =>
        element("div", {}, element("span", {}, element("kbd", {}, keys.split(" ")[0])), text),
      ),
    ]);
    const mouse =
      "On the EEG, click to place the cursor, drag an edge to move it, and scroll to move in " +
      "time. A drag elsewhere measures the wave under it; from a second on it also marks a " +
      "stretch, unless Shift is held. The browser's Back undoes a jump. On the overview, click " +
      "or drag to go there, and scroll to zoom. There, dashes are the threshold, black ticks the " +
      "file's annotations, dark grey is unusable and light grey a gap. Labels is what is " +
      "exported and learned: red is seizure, green normal, and the rest unlabelled.";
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
        () => selection() && station.visit(station.selected, { enter: false }),
      ],
      end: [
        "Shift+C",
        "To the selected end",
        () => selection() && station.jump(station.extent(station.selected).end, keep),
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
      note: ["T Shift+T", "Write a note", () => edit("note")],
      clear: ["Delete Backspace", "Remove the verdict", clear],
      undo: ["Z Ctrl+Z", "Undo", () => replay("undo")],
      redo: ["Shift+Z Ctrl+Shift+Z Ctrl+Y", "Redo", () => replay("redo")],
      finish: ["F", "Finish the stay or a span, or reopen it", finish],
      export: ["X", "Export", () => exportAndShow(stay)],
    },
    "Look-alikes": {
      alike: [
        "/",
        "Look-alikes of the selection",
        () => selection() && alike.search(station.selected),
      ],
      group: ["Enter", "The selected alarm's group, side by side", group],
      cards: ["Shift+B", "Back to the last of these", () => alike.reopen()],
    },
    About: {
      remarks: ["W", "Remarks on the recording and model", remarks],
      link: ["Shift+L", "Copy a link to this page", copyLink],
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
      go: ["G Shift+G", "Go to a time, or a date and time", () => edit("time")],
      first: ["Home", "The start", () => station.jump(0)],
      last: ["End", "The end", () => station.jump(station.stay.duration)],
      nextPatient: ["R", "Next patient", () => turnPatient(1)],
      previousPatient: ["Shift+R", "Previous patient", () => turnPatient(-1)],
    },
    Display: {
      larger: ["↑", "Larger traces", () => display.step("gain", -1)],
      smaller: ["↓", "Smaller traces", () => display.step("gain", 1)],
      fit: ["0", "Fit the gain to this page", fitGain],
      shorter: ["+ =", "Fewer seconds a page", () => display.step("seconds", -1)],
      longer: ["- _", "More seconds a page", () => display.step("seconds", 1)],
      montage: ["M", "Next montage", montage],
      further: ["Shift+M", "ECG, other channels, or neither", () => cycle("further")],
      highPass: ["H", "Next high-pass filter", () => cycle("highPass")],
      lowPass: ["L", "Next low-pass filter", () => cycle("lowPass")],
      notch: ["Q", "Next notch filter", () => cycle("notch")],
      zoomIn: ["I", "Zoom the overview in", () => station.overview.zoom(1 / 3, station.cursor)],
      zoomOut: ["Shift+I", "Zoom it out", () => station.overview.zoom(3, station.cursor)],
    },
  };
  const table = {
    ...Object.assign({}, ...Object.values(groups)),
    drop: ["Escape", "", drop],
    dropped: ["", "", showDropped],
    fineRight: [">", "", () => station.moveCursor(station.cursor + 0.1)],
    fineLeft: ["<", "", () => station.moveCursor(station.cursor - 0.1)],
  };
  const mayRepeat = { ...groups.Moving, ...groups.Display, fineRight: true, fineLeft: true };
  const commands = Object.entries(table).map(([name, [keys, , run]]) => ({
    name,
    keys: keys.split(" "),
    repeats: name in mayRepeat && name !== "play" && !name.endsWith("Patient"),
    // What is typed next is text, and must not be taken for commands while a save is under way.
    atOnce: name === "note" || name === "go",
    run,
  }));
  // These wait for no save, so that none acts on cards that were not there when it was typed.
  const cardKeys = {
    seizure: ["S", () => alike.judge("seizure")],
    normal: ["N", () => alike.judge("normal")],
    unsure: ["U", () => alike.judge("unsure")],
    next: ["J", () => alike.step(1)],
    previous: ["K", () => alike.step(-1)],
    forward: ["→ PageDown", () => alike.turn(1)],
    back: ["← PageUp", () => alike.turn(-1)],
    takeOut: ["Space", () => alike.takeOut()],
    visit: ["Enter", () => alike.visit()],
    nextGroup: ["Shift+J", () => alike.nextGroup()],
    close: ["Escape", () => alike.close()],
  };
  const shared =
    /^(larger|smaller|montage|highPass|lowPass|notch|help|remarks|link|export|finish)$/;
  const onCards = [
    ...Object.entries(cardKeys).map(([name, [keys, run]]) => {
      return { name, keys: keys.split(" "), atOnce: true, run };
    }),
    ...commands
      .filter(({ name }) => name === "undo" || name === "redo")
      .map((command) => ({ ...command, run: () => replayOnCards(command.name) })),
    ...commands.filter(({ name }) => shared.test(name)),
  ];
  return { commands, onCards, stopPlaying };
}
