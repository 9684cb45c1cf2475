// The bar at the top: whose EEG this is, on which day, and by which model.

import { byId, counted, setOptions } from "./dom.js";
import { duration } from "./times.js";

/** The remarks on the model, the folder and one opened file, each once. */
export function remarksOf(stay, opened) {
  const all = [...(opened?.notes ?? []), ...stay.state.notes];
  return [...new Map(all.map((note) => [note.text, note])).values()];
}

/** `file` is the one on the page, and `opened` has its facts if it could be read. */
export function drawHeader(stay, date, file, opened) {
  const { patient, patients, scorings, isRun, simulated, files } = stay.state;
  const describe = ({ name, undecided, finished }) =>
    `${name}${undecided ? ` · ${undecided} undecided` : ""}${finished ? " ✓" : ""}`;
  choose(
    "patient",
    patients.map((one) => [one.name, describe(one)]),
    patient,
  );
  choose("scoring", [...scorings.entries()], stay.asked.scoring);
  byId("scoring").hidden = !isRun;
  byId("simulated").hidden = !simulated;
  byId("date").textContent = date;
  const facts = [file.name, `${counted(files.length, "file")} over ${duration(stay.duration)}`];
  if (!isRun) facts.push(`model ${scorings[0]}`);
  if (opened?.scoredPairs.length < opened?.channels.pairs.length) {
    facts.push(`scored on ${opened.scoredPairs.join(", ")}`);
  }
  byId("facts").textContent = byId("facts").title = facts.join(" · ");
  byId("undo").disabled = !stay.can("undo");
  const { finished } = patients.find(({ name }) => name === patient);
  byId("finished").ariaPressed = finished;
  byId("finished").firstChild.textContent = finished ? "Finished" : "Finish";
  const remarks = remarksOf(stay, opened);
  const warnings = remarks.filter(({ warns }) => warns).length;
  Object.assign(byId("remarks"), { hidden: !remarks.length, className: warnings ? "warns" : "" });
  byId("remarks").firstChild.textContent = warnings
    ? counted(warnings, "warning")
    : counted(remarks.length, "remark");
  document.title = `${patient} – eegclf review`;
}

/** A list keeps the reader's choice while that is still being loaded. */
function choose(id, options, value) {
  const select = byId(id);
  setOptions(select, options);
  if (!select.dataset.waiting) select.value = value;
}
