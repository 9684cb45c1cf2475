// Starts the page, and turns keys, clicks and drags into commands, which run one after another.

import { buildCommands, newStretch, resize, withEdge } from "./commands.js";
import { byId, hint } from "./dom.js";
import { json, REFUSED } from "./server.js";
import { Station } from "./station.js";
import { clamp } from "./times.js";
import { Verdicts } from "./verdicts.js";

const POLL_MS = 2000;
const GRIP_PX = 7;
const DRAG_PX = 8;
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space" };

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
    try {
      for (; this.#waiting.length; this.#waiting.shift()) await this.#waiting[0]();
    } catch (error) {
      this.#waiting = [];
      this.#showFailure(error.message);
      this.#station.draw();
    }
  }

  /** A change that fails is kept, unless `again` is false, and goes before the next one. */
  save = async (change, { again = true } = {}) => {
    if (change) this.#unsaved.push(change);
    Object.assign(byId("saved"), { textContent: "Saving…", className: "" });
    try {
      for (; this.#unsaved.length; this.#unsaved.shift()) await this.#unsaved[0]();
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
  };

  retry = () => (this.#unsaved.length ? this.save() : this.#showFailure(""));

  /** Follows other tabs, and says when the server is gone. */
  async poll() {
    try {
      if ((await this.#station.verdicts.refresh()) || this.#lost) this.#station.draw();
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

function keyName(event) {
  const key = KEY_NAMES[event.key] ?? event.key;
  // Which signs need Shift depends on the keyboard.
  const shifted = event.shiftKey && /^([a-z]|←|→)$/i.test(key);
  const control = event.ctrlKey || event.metaKey;
  return `${control ? "Ctrl+" : ""}${shifted ? "Shift+" : ""}${key.length > 1 ? key : key.toUpperCase()}`;
}

function listenToKeysAndButtons(station, actions) {
  const { commands, stopPlaying } = buildCommands(station, actions.save);
  commands.push({ name: "retry", keys: ["Y"], run: actions.retry });
  document.addEventListener("keydown", (event) => {
    const key = keyName(event);
    const { target } = event;
    if (key !== "Space") stopPlaying();
    if (byId("dialog").open || event.altKey || target.matches("input")) return;
    if (target.matches("select") && /^([←→↑↓]|Space|Home|End|Page.*)$/.test(key)) return;
    if (key === "Escape") byId("traces").focus();
    if (target.matches("button") && key === "Space") return;
    const inQueue = target === byId("queue") && { "↓": "J", "↑": "K" }[key];
    const command = commands.find(({ keys }) => keys.includes(inQueue || key));
    if (!command) return;
    event.preventDefault();
    if (command.atOnce) command.run();
    // A held key gives no second verdict, and stops paging as soon as it is let go.
    else if (!event.repeat || (command.repeats && !actions.busy)) actions.run(command.run);
  });
  document.addEventListener("pointerdown", stopPlaying);
  document.addEventListener("click", (event) => {
    const name = event.target.closest("[data-command]")?.dataset.command;
    const row = event.target.closest("[role=option]");
    // After the mouse has been used, the keys belong to the EEG again.
    if (event.detail && (name || row)) byId("traces").focus();
    if (name) actions.run(commands.find((command) => command.name === name).run);
    if (row) {
      const stretch = station.queue[[...row.parentNode.children].indexOf(row)];
      actions.run(() => station.visit(stretch));
    }
  });
}

function listenToFields(station, actions) {
  /**
   * Calls `take(text, stretch)` when a changed field is left, or Enter is pressed; Escape drops the
   * text. The stretch is the one for which the field was entered: a click may since have left it.
   */
  function field(id, take) {
    const input = byId(id);
    const edited = () => input.value !== input.defaultValue;
    let stretch = null;
    input.addEventListener("focus", () =>
      actions.run(() => {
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
      const text = input.value;
      if (edited()) actions.run(() => take(text, stretch));
    });
    window.addEventListener("beforeunload", (event) => {
      if (document.activeElement === input && edited()) event.preventDefault();
    });
  }

  const refuse = (text) => {
    hint(text);
    station.draw();
  };
  field("note", (note, stretch) => actions.save(() => station.verdicts.change(stretch, { note })));
  for (const [id, edge] of [
    ["onset", "start"],
    ["end", "end"],
  ]) {
    field(id, async (text, stretch) => {
      const before = station.extent(stretch);
      const time = station.parseTime(text, before[edge]);
      const extent = { ...before, [edge]: time };
      if (!(extent.start < extent.end && extent.end <= station.recording.duration + 0.05)) {
        const example = station.timeText(before[edge], true);
        return refuse(`Give a time in the recording, such as ${example}, with the onset first.`);
      }
      await resize(station, actions.save, stretch, withEdge(station, extent, edge, time));
      if (station.isSelected(stretch)) station.moveCursor(time);
    });
  }
  field("time", (text) => {
    const time = station.parseTime(text, station.start);
    if (time <= station.recording.duration) return station.jump(time);
    const example = station.timeText(station.start);
    return refuse(`The recording has no time ${text}. Give one such as ${example}, or seconds.`);
  });

  byId("recording").addEventListener("change", ({ target: { value } }) => {
    actions.run(() => station.visitRecording(Number(value)));
  });
  byId("scoring").addEventListener("change", ({ target: { value } }) => {
    actions.run(() => station.useScoring(Number(value)).then(() => station.begin()));
  });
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
    return clamp(station.viewer.timeAt(offsetX), start, Math.min(end, station.recording.duration));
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
    drag = { x: event.offsetX, time: timeOf(event), edge: edgeAt(event), moved: false };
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
      const whole = { start: 0, end: station.recording.duration };
      const from = withEdge(station, whole, "start", Math.min(drag.time, time));
      station.dragged = withEdge(station, from, "end", Math.max(drag.time, time));
      if (!drag.moved) station.select(newStretch(station, from.start, station.dragged.end));
    }
    drag.moved = true;
    station.cursor = time;
    station.draw();
  });
  canvas.addEventListener("lostpointercapture", (event) => {
    const { dragged, selected } = station;
    const clicked = drag.time;
    drag = station.dragged = null;
    if (dragged) actions.run(() => resize(station, actions.save, selected, dragged));
    else {
      station.cursor = clicked;
      // Only a click on a bar, at the top or the bottom, selects: elsewhere it aims at an edge.
      const found = station.stretchesAt(clicked);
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
  const verdicts = new Verdicts();
  const [session] = await Promise.all([json("session"), verdicts.refresh()]);
  const station = new Station(session, verdicts);
  const actions = new Actions(station);
  await station.followLink();
  listenToKeysAndButtons(station, actions);
  listenToFields(station, actions);
  listenToTraces(station, actions);
  window.addEventListener("hashchange", () => actions.run(() => station.followLink()));
  new ResizeObserver(() => station.drawPage()).observe(byId("page"));
  actions.poll();
}

start().catch((error) => {
  Object.assign(byId("cover"), {
    hidden: false,
    textContent: `The review cannot be opened. ${error.message}`,
  });
});
