// Starts the page, and turns keys, clicks and drags into commands, which run one after another.

import { Alike } from "./alike.js";
import { buildCommands, draftAtCursor, resize, withEdge } from "./commands.js";
import { byId, hint } from "./dom.js";
import { REFUSED } from "./server.js";
import { Station } from "./station.js";
import { newStretch, Stay } from "./stay.js";
import { clamp } from "./times.js";

const POLL_MS = 2000;
const GRIP_PX = 7;
const DRAG_PX = 3;
// A shorter drag only measures, and leaves the selection as it is.
const SHORTEST_DRAWN_S = 1;
const NOTED_S = 1;
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space" };
// The signs at these places of an English keyboard, without and with Shift.
const SIGNS = { Comma: ",<", Period: ".>", BracketLeft: "[{", BracketRight: "]}", Slash: "/?" };

/** Runs the reader's actions in order, and shows what was saved and what failed. */
class Actions {
  #station;
  #waiting = [];
  #unsaved = [];
  #lost = false;

  constructor(station) {
    this.#station = station;
    window.addEventListener("beforeunload", (event) => {
      if (this.#unsaved.length) event.preventDefault();
    });
  }

  get busy() {
    return this.#waiting.length > 0;
  }

  /** After a failure, what was typed behind it is dropped: it was meant for another stretch. */
  async run(action) {
    if (this.#waiting.push(action) > 1) return;
    const main = document.querySelector("main");
    main.ariaBusy = true;
    try {
      for (; this.#waiting.length; this.#waiting.shift()) await this.#waiting[0]();
    } catch (error) {
      for (const dropped of this.#waiting.splice(0)) dropped.failed?.();
      this.#showFailure(error.message);
      this.#station.draw();
    }
    main.ariaBusy = false;
  }

  /** A change that fails is kept, unless `again` is false, and goes before the next one. */
  save = async (change, { again = true } = {}) => {
    if (change) this.#unsaved.push(change);
    Object.assign(byId("saved"), { textContent: "Saving…", className: "" });
    let remarks = [];
    try {
      for (; this.#unsaved.length; this.#unsaved.shift()) remarks = await this.#unsaved[0]();
    } catch (error) {
      // One that the server refuses as wrong would fail for ever, and hold up all others.
      if (error.cause === REFUSED) this.#unsaved.shift();
      if (!again) this.#unsaved = this.#unsaved.filter((other) => other !== change);
      Object.assign(byId("saved"), { textContent: "Not saved", className: "failed" });
      throw new Error(`Not saved. ${error.message}`);
    }
    byId("saved").textContent = "Saved";
    this.#showFailure("");
    this.#station.draw();
    if (remarks?.length) hint(remarks.join(" "));
    return remarks?.length > 0;
  };

  /** Saves a change in its turn. Resolves to whether that went without a failure or a remark. */
  change = (change) =>
    new Promise((resolve) => {
      const action = async () => resolve(!(await this.save(change)));
      this.run(Object.assign(action, { failed: () => resolve(false) }));
    });

  retry = () => (this.#unsaved.length ? this.save() : this.#showFailure(""));

  /** Follows other tabs and a running detection, and says when the server is gone. */
  async poll() {
    try {
      const idle = () => !this.busy && !this.#station.dragged;
      if ((await this.#station.stay.refresh(idle)) || this.#lost) this.#station.draw();
      if (this.#lost && !this.#unsaved.length) this.#showFailure("");
      this.#lost = false;
    } catch (error) {
      this.#lost = true;
      if (!this.#unsaved.length)
        this.#showFailure(`Your verdicts so far are saved. ${error.message}`);
    }
    setTimeout(() => this.poll(), POLL_MS);
  }

  #showFailure(text) {
    byId("failure").hidden = !text;
    byId("failure-text").textContent = text;
    byId("retry").firstChild.textContent = this.#unsaved.length ? "Try again " : "Close ";
  }
}

/** What a key may be called, the likeliest first. On a layout without Latin letters, its place. */
function keyNames({ key, code, shiftKey, ctrlKey, metaKey }) {
  const byPlace = /^Key/.test(code) ? code.at(-1) : SIGNS[code]?.[Number(shiftKey)];
  const isForeign = /[^ -~]/.test(key) || (shiftKey && /^Key[^M]/.test(code) && /^\W$/.test(key));
  const isQuestion = code === "Slash" && shiftKey && key === ","; // As on a Russian layout.
  return [...(byPlace && (isForeign || isQuestion) ? [byPlace] : []), KEY_NAMES[key] ?? key].map(
    (name) => {
      // Which signs need Shift depends on the keyboard.
      const shifted = shiftKey && /^([a-z]|←|→)$/i.test(name);
      const plain = name.length > 1 ? name : name.toUpperCase();
      return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shifted ? "Shift+" : ""}${plain}`;
    },
  );
}

function listenToKeysAndButtons(station, actions) {
  const alike = new Alike(station, actions);
  const { commands, onCards, stopPlaying } = buildCommands(station, actions.save, alike);
  const retry = { name: "retry", keys: ["Y"], run: actions.retry };
  const offered = () => [...(alike.isOpen ? onCards : commands), retry];
  // A key that waited while the cards came up must not act on the page behind them.
  const start = (command) =>
    command.atOnce
      ? command.run()
      : actions.run(() => offered().includes(command) && command.run());
  document.addEventListener("keydown", (event) => {
    const names = keyNames(event);
    const key = names.at(-1);
    const { target } = event;
    if (key !== "Space") stopPlaying();
    if (byId("dialog").open || event.altKey || target.matches("input")) return;
    const inQueue = target === byId("queue") && { "↓": "J", "↑": "K" }[key];
    // What is typed in a list chooses from it, and gives no verdict.
    if (target.matches("select, #queue") && !inQueue) {
      if (key === "Escape" || key === "Enter") byId("traces").focus();
      else if (event.key.length === 1) hint("The keys are in a list. Esc returns them to the EEG.");
      return;
    }
    if (key === "Escape") byId("traces").focus();
    if (target.matches("button") && (key === "Space" || key === "Enter")) return;
    const named = (name) => offered().find(({ keys }) => keys.includes(name));
    const command = (inQueue ? [inQueue] : names).map(named).find(Boolean);
    if (!command) return;
    event.preventDefault();
    // A held key gives no second verdict, and stops paging as soon as it is let go.
    if (!event.repeat || (command.repeats && !actions.busy)) start(command);
  });
  document.addEventListener("pointerdown", stopPlaying);
  document.addEventListener("click", (event) => {
    const name = event.target.closest("[data-command]")?.dataset.command;
    const row = event.target.closest("[role=option]");
    // After the mouse has been used, the keys belong to the EEG again.
    if (event.detail && (name || row)) byId("traces").focus();
    if (row) {
      const { key } = row.dataset;
      actions.run(() => station.stay.row(key) && station.visit(station.stay.row(key)));
    }
    const command = offered().find((one) => one.name === name);
    if (command) start(command);
  });
}

function listenToFields(station, actions) {
  /**
   * Calls `take(text, stretch, before)` when a changed field is left, or Enter is pressed; Escape
   * drops the text. The stretch is the one for which the field was entered: a click may since have
   * left it. `before` is the text that was edited.
   */
  function field(id, take) {
    const input = byId(id);
    const edited = () => input.value !== input.defaultValue;
    let stretch = null;
    input.addEventListener("focus", () =>
      actions.run(() => {
        // A note that belongs to nothing on the screen marks the cursor's moment.
        const { selected } = station;
        if (id === "note" && (!selected || station.isOutOfSight(selected))) {
          station.select(draftAtCursor(station, NOTED_S));
        }
        stretch = station.selected;
      }),
    );
    input.addEventListener("keydown", (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      if (event.key === "Escape") input.value = input.defaultValue;
      event.stopPropagation();
      byId("traces").focus();
    });
    input.addEventListener("blur", () => {
      if (!edited()) return;
      const { value: text, defaultValue: before } = input;
      input.defaultValue = text;
      actions.run(() => take(text, station.stay.row(stretch?.key) ?? stretch, before));
    });
    window.addEventListener("beforeunload", (event) => {
      if (document.activeElement === input && edited()) event.preventDefault();
    });
  }

  const refuse = (text) => {
    hint(text);
    station.draw();
  };
  field("type", (text, row) => actions.save(station.stay.edit([row], { type: text.trim() })));
  field("note", (text, row, before) => {
    // A reader who types ahead of the page adds to a field that still holds another row's note.
    const added = text.startsWith(before) && text.slice(before.length);
    const note = added ? (row.verdict?.note ?? "") + added : text;
    return actions.save(station.stay.edit([row], { note: note.trim() }));
  });
  for (const [id, edge] of [
    ["onset", "start"],
    ["end", "end"],
  ]) {
    field(id, async (text, stretch) => {
      const before = station.extent(stretch);
      const time = station.parseTime(text, before[edge]);
      const extent = { ...before, [edge]: time };
      if (!(extent.start < extent.end)) {
        const example = station.timeText(before[edge], true);
        return refuse(`Give a time in the stay, such as ${example}, with the onset first.`);
      }
      await resize(station, actions.save, stretch, withEdge(station, extent, edge, time));
      if (station.selected?.key === stretch.key) station.moveCursor(time);
    });
  }
  field("time", (text) => {
    const time = station.parseTime(text, station.start);
    if (Number.isFinite(time)) return station.jump(time, { keep: true });
    const example = station.datedText(station.start);
    return refuse(`The stay has no time ${text}. Give one such as ${example}, or seconds.`);
  });

  for (const id of ["patient", "scoring"]) {
    const select = byId(id);
    select.addEventListener("change", () => {
      const { value } = select;
      // Until the last of several quick choices is loaded, drawing must not put an earlier one back.
      select.dataset.waiting = value;
      actions.run(async () => {
        if (select.dataset.waiting !== value) return;
        await station.turnTo({ [id]: id === "scoring" ? Number(value) : value }).finally(() => {
          if (select.dataset.waiting === value) delete select.dataset.waiting;
        });
      });
    });
  }
  for (const id of ["order", "filter"]) byId(id).addEventListener("change", () => station.draw());
  let byMouse = false;
  document.addEventListener("pointerdown", () => (byMouse = true));
  document.addEventListener("keydown", () => (byMouse = false));
  document.addEventListener("change", ({ target }) => {
    if (byMouse && target.matches("select")) byId("traces").focus();
  });
}

function listenToTraces(station, actions) {
  const canvas = byId("traces");
  let drag = null;
  const timeOf = ({ offsetX }) => {
    const { start, end } = station.page;
    return clamp(station.viewer.timeAt(offsetX), start, Math.min(end, station.stay.duration));
  };
  const edgeAt = ({ offsetX }) => {
    const extent = station.selected && station.extent(station.selected);
    const away = (edge) => Math.abs(station.viewer.xOf(extent[edge]) - offsetX);
    const edge = extent && (away("start") <= away("end") ? "start" : "end");
    return edge && away(edge) <= GRIP_PX ? edge : null;
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    const edge = event.shiftKey ? null : edgeAt(event);
    drag = { x: event.offsetX, y: event.offsetY, time: timeOf(event), edge, moved: false };
    station.ruler = null;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (byId("cover").hidden)
      canvas.style.cursor = (drag ? drag.edge : edgeAt(event)) ? "ew-resize" : "";
    if (!drag || (!drag.moved && Math.abs(event.offsetX - drag.x) < (drag.edge ? 2 : DRAG_PX)))
      return;
    const time = timeOf(event);
    if (drag.edge) {
      station.dragged = withEdge(station, station.extent(station.selected), drag.edge, time);
    } else {
      const [start, end] = [Math.min(drag.time, time), Math.max(drag.time, time)];
      station.ruler = start < end ? { start, end, y: drag.y } : null;
      if (station.dragged || (end - start >= SHORTEST_DRAWN_S && !event.shiftKey)) {
        const from = withEdge(station, { start: 0, end: station.stay.duration }, "start", start);
        const drawn = withEdge(station, from, "end", end);
        if (!station.dragged) station.select(newStretch(drawn.start, drawn.end));
        station.dragged = drawn;
      }
    }
    drag.moved = true;
    station.cursor = time;
    station.draw();
  });
  canvas.addEventListener("lostpointercapture", (event) => {
    const { dragged, selected } = station;
    const { time: clicked, moved } = drag;
    drag = station.dragged = null;
    if (dragged) actions.run(() => resize(station, actions.save, selected, dragged));
    else if (!moved) {
      station.cursor = clicked;
      // Only a click on a bar, at the top or the bottom, selects: elsewhere it aims at an edge.
      const found = station.rowsAt(clicked);
      const known = found.find(({ kind }) => kind === "known");
      const onBar =
        event.offsetY < 20 ? found[0] : event.offsetY > canvas.clientHeight - 38 && known;
      station.select(onBar || selected || found[0] || null);
    }
  });

  let turned = 0;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    turned += ((event.deltaX + event.deltaY) * station.display.seconds) / 800;
    const seconds = Math.trunc(turned);
    turned -= seconds;
    if (seconds) station.scroll(seconds);
  });
}

async function start() {
  const station = new Station(new Stay());
  const actions = new Actions(station);
  await station.followLink(station.link.fields);
  listenToKeysAndButtons(station, actions);
  listenToFields(station, actions);
  listenToTraces(station, actions);
  window.addEventListener("popstate", () => {
    station.link.arrive();
    const { fields } = station.link;
    actions.run(() => station.followLink(fields));
  });
  new ResizeObserver(() => station.drawPage()).observe(byId("page"));
  actions.poll();
}

start().catch((error) => {
  Object.assign(byId("cover"), {
    hidden: false,
    textContent: `The review cannot be opened. ${error.message}`,
  });
});
