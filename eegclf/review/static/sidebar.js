// The queue, the selected stretch, and why the model fired there.

import { byId, counted, element, fill } from "./dom.js";
import { awaitsVerdict, labelOf, leadingOf, placeOf, WORDS } from "./stay.js";
import { duration, withoutYear } from "./times.js";
import { elapsed } from "./viewer.js";

const KINDS = {
  alarm: "Alarm",
  "false-alarm": "False alarm",
  caught: "Caught seizure",
  missed: "Missed seizure",
  "near-miss": "Near miss",
  known: "Known seizure",
  dropped: "No longer raised",
  own: "Added",
};

const span = (words, properties = {}) => element("span", properties, words);
const text = (words) => element("p", { className: "muted" }, words);
const heading = (words) => element("h3", {}, words);
const percent = (share) => `${(100 * share).toFixed(share < 0.02 ? 1 : 0)}%`;

/** What a row is called. A verdict can outlive the item that it was given on. */
export function kindName(row) {
  if (row.kind !== "own" || !row.verdict) return KINDS[row.kind];
  if (!labelOf(row)) return "Note";
  return row.verdict.alarm ? "Judged" : KINDS.own;
}

/** Lists rows. Those that say what they said before are kept, as there may be thousands. */
export function drawQueue(rows, { state, selected, place, when }) {
  const list = byId("queue");
  const isNew = list.dataset.selected !== String(selected?.key);
  list.dataset.selected = selected?.key;
  rows.forEach((row, position) => {
    const { start, end } = placeOf(row);
    const own = row.repeat ? null : row.verdict;
    const faults = [row.saturated && "amplifier saturated", row.disconnected && "electrodes off"];
    const about = [row.kind !== "alarm" && kindName(row), ...faults];
    const cells = [
      `${withoutYear(when(start))} · ${duration(end - start)}`,
      WORDS[labelOf(row)] ?? "",
      [...about, own?.type, own?.note || leadingOf(row).join(", ")].filter(Boolean),
      Number.isFinite(row.strength) ? row.strength.toFixed(2) : "",
    ];
    const title = byId("order").value === "group" ? groupTitle(row, rows[position - 1]) : "";
    const node = list.children[position] ?? list.appendChild(element("div", { role: "option" }));
    if (node.dataset.cells !== [title, ...cells].join("\n")) {
      node.dataset.cells = [title, ...cells].join("\n");
      node.replaceChildren(...cells.map((cell) => cellOf([cell].flat())));
      if (title) node.append(element("b", {}, title));
      if (title && row.group) node.lastChild.dataset.command = "group";
      Object.assign(node, { id: `row-${position}`, className: labelOf(row) ?? "" });
    }
    node.dataset.key = row.key;
    node.ariaSelected = row === selected;
    node.ariaCurrent = row === place;
    if (row === selected) list.setAttribute("aria-activedescendant", node.id);
    if (row === selected && isNew) node.scrollIntoView({ block: "nearest" });
  });
  while (list.children.length > rows.length) list.lastChild.remove();
  drawCounts(state, rows.length);
}

/** What stands above the first row of each group, and of those in none. */
function groupTitle({ group }, before) {
  if (before && before.group?.number === group?.number) return "";
  return group ? `Group ${group.number}: ${group.description}` : "In no group";
}

/** Each text keeps its own direction of writing. */
function cellOf(texts) {
  const parts = texts.flatMap((text) => [" · ", element("bdi", {}, text)]).slice(1);
  return element("span", { title: texts.join(" · ") }, ...parts);
}

function drawCounts({ rows, isRun, hasMore }, listed) {
  const queued = rows.filter((row) => row.queued && (labelOf(row) || awaitsVerdict(row)));
  const decided = queued.filter(labelOf).length;
  byId("progress").textContent = queued.length ? `${decided} of ${queued.length} decided` : "";
  byId("order").querySelector("[value=group]").disabled = isRun;
  byId("queue-empty").hidden = listed > 0;
  byId("queue-empty").textContent = queued.length
    ? "None of these. Choose All to see the others."
    : `${isRun ? "No misses or false alarms" : "No alarms"}. That rules nothing out: ` +
      "look below the threshold, and at the spectrograms.";
  const dropped = rows.filter(({ kind }) => kind === "dropped");
  const lost = dropped.filter((row) => labelOf(row) === "seizure").length;
  byId("dropped").hidden = !dropped.length;
  byId("dropped").textContent =
    `No longer raised: ${counted(dropped.length, "earlier alarm")}` +
    (lost ? `, with ${counted(lost, "seizure")}` : "");
  const caught = rows.some((row) => row.kind === "caught" && !row.queued);
  byId("more").disabled = !hasMore;
  byId("more").firstChild.textContent = caught
    ? "Show caught seizures"
    : "Look below the threshold";
}

/** The fields of the selected row. `precise(time)` writes a time. */
export function drawStretch(row, extent, precise) {
  const verdict = row?.verdict;
  byId("stretch-fields").disabled = !row;
  const name = row?.draft ? "New stretch" : row && kindName(row);
  byId("stretch-title").textContent = name ?? "Nothing selected";
  const facts = row ? [duration(extent.end - extent.start)] : [];
  if (Number.isFinite(row?.strength)) facts.push(`strength ${row.strength.toFixed(2)}`);
  if (row?.draft) facts.push("not saved");
  byId("stretch-facts").textContent = facts.join(" · ");
  for (const button of document.querySelectorAll("#stretch .verdicts button")) {
    button.ariaPressed = labelOf(row) === button.dataset.command;
  }
  byId("group").disabled = !row?.group;
  byId("clear").disabled = !verdict;
  byId("type").disabled = labelOf(row) !== "seizure";
  const made = labelOf(row) && verdict.made?.slice(0, 16).replace("T", " ");
  byId("made").textContent = [
    made && `Judged ${made}${verdict.group ? ", in a group" : ""}.`,
    row?.repeat && "The verdict is that of a stretch which reaches into this one.",
  ]
    .filter(Boolean)
    .join(" ");
  const values = {
    onset: row ? precise(extent.start) : "",
    end: row ? precise(extent.end) : "",
    type: verdict?.type ?? "",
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
  if (Number.isFinite(stretch?.began)) {
    const early = Math.round(stretch.start - stretch.began);
    const when = `${Math.abs(early)} s ${early > 0 ? "before" : "into"} the alarm`;
    parts.push(heading(`Estimated onset, ${early ? when : "at the alarm's start"}`));
    parts.push(element("div", {}, stretch.beganOn.join(", ") || "No channel stands out."));
  }
  if (!stretch) {
    parts.push(text("Press J for the next in the queue. Drag across the EEG to mark any stretch."));
  } else if (!Number.isFinite(stretch.peak)) {
    parts.push(text("Drag its edges on the EEG, or press O and E to put them at the cursor."));
  } else if (stretch.saturated && !Number.isFinite(stretch.strength)) {
    parts.push(text("The amplifier saturated straight after live EEG, so there is no score."));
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
