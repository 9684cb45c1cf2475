// The queue, the selected stretch, and why the model fired there.

import { byId, counted, element, fill } from "./dom.js";
import { dayText, duration, timeText } from "./times.js";
import { extentOf, idOf, WORDS } from "./verdicts.js";
import { elapsed } from "./viewer.js";

const KINDS = {
  alarm: "Alarm",
  "false-alarm": "False alarm",
  caught: "Caught seizure",
  missed: "Missed seizure",
  "near-miss": "Near miss",
  known: "Known seizure",
  own: "Added",
};

const span = (words, properties = {}) => element("span", properties, words);
const text = (words) => element("p", { className: "muted" }, words);
const heading = (words) => element("h3", {}, words);
const percent = (share) => `${(100 * share).toFixed(share < 0.02 ? 1 : 0)}%`;

/** What a stretch is called. A verdict can outlive the alarm that it answered. */
export function kindName(stretch, verdict) {
  return stretch.kind === "own" && verdict?.alarm ? "Judged" : KINDS[stretch.kind];
}

/** Lists the stretches. Rows that say what they said before are kept, as there may be thousands. */
export function drawQueue(queue, { session, verdicts, selected, clock }) {
  const list = byId("queue");
  let decided = 0;
  queue.forEach((stretch, position) => {
    const recording = session.recordings[stretch.recording];
    const verdict = verdicts.on(stretch);
    const { start, end } = verdict?.id === idOf(stretch) ? extentOf(verdict) : stretch;
    const when = [clock && dayText(recording, start), timeText(recording, start, { clock })];
    const where = session.recordings.length > 1 ? recording.name : stretch.channels?.join(", ");
    const cells = [
      [...when, duration(end - start), stretch.kind !== "alarm" && kindName(stretch, verdict)]
        .filter(Boolean)
        .join(" · "),
      WORDS[verdict?.verdict] ?? "",
      [where, verdict?.note && `“${verdict.note}”`].filter(Boolean).join(" "),
      Number.isFinite(stretch.strength) ? stretch.strength.toFixed(2) : "",
    ];
    const row = list.children[position] ?? list.appendChild(element("div", { role: "option" }));
    if (row.dataset.cells !== cells.join("\n")) {
      row.dataset.cells = cells.join("\n");
      row.replaceChildren(...cells.map((cell) => span(cell, { title: cell })));
      Object.assign(row, { id: `row-${position}`, className: verdict?.verdict ?? "" });
    }
    const chosen = position === selected;
    if (chosen && row.ariaSelected !== "true") row.scrollIntoView({ block: "nearest" });
    if (chosen) list.setAttribute("aria-activedescendant", row.id);
    row.ariaSelected = chosen;
    decided += Boolean(verdict?.verdict);
  });
  while (list.children.length > queue.length) list.lastChild.remove();
  byId("progress").textContent = queue.length ? `${decided} of ${queue.length} decided` : "";
  byId("queue-empty").hidden = queue.length > 0;
  byId("queue-empty").textContent =
    `${session.isRun ? "No misses or false alarms" : "No alarms"}. That rules nothing out: ` +
    "look below the threshold, and at the spectrograms.";
}

/** The fields of the selected stretch. `precise(time)` writes a time. */
export function drawStretch(stretch, verdict, extent, precise) {
  byId("stretch-fields").disabled = !stretch;
  const draft = stretch?.kind === "own" && !verdict;
  const name = draft ? "New stretch" : stretch && kindName(stretch, verdict);
  byId("stretch-title").textContent = name ?? "Nothing selected";
  const facts = stretch ? [duration(extent.end - extent.start)] : [];
  if (Number.isFinite(stretch?.strength)) facts.push(`score ${stretch.strength.toFixed(2)}`);
  if (draft) facts.push("not saved");
  byId("stretch-facts").textContent = facts.join(" · ");
  for (const button of document.querySelectorAll(".verdicts button")) {
    button.ariaPressed = verdict?.verdict === button.dataset.command;
  }
  byId("clear").disabled = !verdict;
  const values = {
    onset: stretch ? precise(extent.start) : "",
    end: stretch ? precise(extent.end) : "",
    note: verdict?.note ?? "",
  };
  for (const [id, value] of Object.entries(values)) fill(id, value);
}

/**
 * `explanation` is null while it is being worked out, and has a `reason` if the model gave none. It
 * is of the stretch's highest window, and its `onset` is that of the first, if that is another.
 */
export function drawWhy(stretch, explanation) {
  const parts = stretch?.predicted ? [heading(`Classed as ${stretch.predicted} at the peak`)] : [];
  if (!stretch) {
    parts.push(text("Press J for the next in the queue. Drag across the EEG to mark any stretch."));
  } else if (!Number.isFinite(stretch.peak)) {
    parts.push(text("Drag its edges on the EEG, or press O and E to put them at the cursor."));
  } else if (!explanation) {
    if (stretch.channels.length)
      parts.push(heading("Leading channels"), stretch.channels.join(", "));
    parts.push(text("Asking the model why…"));
  } else {
    const { onset, sources, reason } = explanation;
    if (onset) parts.push(heading("Leading channels at the start (C)"), channelsOf(onset));
    parts.push(heading(`${onset ? "At" : "Leading channels at"} the peak (P)`));
    parts.push(channelsOf(explanation));
    if (reason) parts.push(text(reason));
    if (sources.length) {
      const kind = sources[0].label ? "seizure" : "normal";
      parts.push(
        heading(`Training: the ${counted(sources.length, `${kind} window`)} that did most`),
      );
    }
    for (const { patient, file, start, weight } of sources) {
      const name = span(file, { title: `Patient ${patient}: ${file}` });
      const rest = span(`${elapsed(start)} · ${percent(weight)}`, { className: "muted" });
      parts.push(element("div", { className: "source" }, name, rest));
    }
  }
  byId("why").replaceChildren(...parts);
}

function channelsOf({ shares, louder, reason }) {
  if (!shares.length) {
    const why = reason ? "" : "; the model singles out none";
    const muted = span(`Largest at 4–13 Hz${why}.`, { className: "muted" });
    return element(
      "div",
      {},
      ...(louder.length ? [element("div", {}, louder.join(", ")), muted] : ["None stands out."]),
    );
  }
  const cells = shares.flatMap(([name, share]) => [
    span(name, { title: name }),
    element("meter", { max: shares[0][1], value: share, ariaLabel: name }),
    span(percent(share), { className: "muted" }),
  ]);
  return element("div", { className: "shares" }, ...cells);
}
