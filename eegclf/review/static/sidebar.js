// The queue, the selected stretch, and why the model fired there.

import { byId, counted, element, fill } from "./dom.js";
import { dayText, duration, timeText } from "./times.js";
import { extentOf, WORDS } from "./verdicts.js";
import { elapsed } from "./viewer.js";

export const KINDS = {
  alarm: "Alarm",
  "false-alarm": "False alarm",
  caught: "Caught seizure",
  missed: "Missed seizure",
  "near-miss": "Near miss",
  known: "Known seizure",
  own: "Added",
};
const MOST_SHARES = 4;

const span = (words, properties = {}) => element("span", properties, words);
const text = (words) => element("p", { className: "muted" }, words);
const heading = (words) => element("h3", {}, words);
const percent = (share) => `${(100 * share).toFixed(share < 0.02 ? 1 : 0)}%`;

/** The channels that speak at least half as much for a seizure as the strongest. */
export function leadingShares(explanation) {
  const sorted = (explanation?.shares ?? []).toSorted((a, b) => b[1] - a[1]).slice(0, MOST_SHARES);
  return sorted.filter(([, share]) => share > 0 && share >= sorted[0][1] / 2);
}

/** Lists the stretches. Rows that say what they said before are kept, as there may be thousands. */
export function drawQueue(queue, { session, verdicts, selected, clock }) {
  const list = byId("queue");
  let decided = 0;
  queue.forEach((stretch, position) => {
    const recording = session.recordings[stretch.recording];
    const verdict = verdicts.on(stretch);
    const { start, end } = verdict && stretch.kind === "own" ? extentOf(verdict) : stretch;
    const when = [clock && dayText(recording, start), timeText(recording, start, { clock })];
    const where = session.recordings.length > 1 ? recording.name : stretch.channels?.join(", ");
    const cells = [
      [...when, duration(end - start), stretch.kind !== "alarm" && KINDS[stretch.kind]]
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
  byId("stretch-title").textContent = draft
    ? "New stretch"
    : (KINDS[stretch?.kind] ?? "Nothing selected");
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
 * `explanation` is null while it is being worked out, and has a `reason` if there is none. It is of
 * the stretch's highest window, and its `onset` is that of the first, if that is another.
 */
export function drawWhy(stretch, explanation) {
  const parts = stretch?.predicted ? [heading(`Classed as ${stretch.predicted} at the peak`)] : [];
  if (!stretch) {
    parts.push(text("Press J for the next in the queue. Drag across the EEG to mark any stretch."));
  } else if (!Number.isFinite(stretch.peak)) {
    parts.push(text("Drag its edges on the EEG, or press O and E to put them at the cursor."));
  } else if (!explanation || explanation.reason) {
    if (stretch.channels.length)
      parts.push(heading("Leading channels"), stretch.channels.join(", "));
    parts.push(text(explanation?.reason ?? "Asking the model why…"));
  } else {
    const { onset, sources } = explanation;
    if (onset) parts.push(heading("Leading channels at the start (C)"), shareBars(onset));
    parts.push(heading(`${onset ? "At" : "Leading channels at"} the peak (P)`));
    parts.push(shareBars(explanation));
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

function shareBars(explanation) {
  const shares = leadingShares(explanation);
  const cells = shares.flatMap(([name, share]) => [
    span(name, { title: name }),
    element("meter", { max: shares[0][1], value: share, ariaLabel: name }),
    span(percent(share), { className: "muted" }),
  ]);
  return cells.length
    ? element("div", { className: "shares" }, ...cells)
    : "The model's evidence is not tied to any channel.";
}
