// The dialogs that finish time and export it.

import { counted, element, hint, paragraphs, showDialog } from "./dom.js";
import { json } from "./server.js";
import { labelOf } from "./stay.js";
import { duration } from "./times.js";

/** Asks for a span. Resolves to the action { finish } or { reopen }, or to null. */
export async function askToFinish(station) {
  const { stay, overview, page } = station;
  const { patient, files, finished, rows, patients } = stay.state;
  const whole = { start: 0, end: stay.duration };
  const { start, end } = overview.span;
  const [from, to] = [start, end].map((time, index) => {
    const text = station.datedText(index ? Math.floor(time) : Math.ceil(time));
    return element("input", { ariaLabel: index ? "To" : "From", defaultValue: text });
  });
  const typed = (input, near) =>
    input.value === input.defaultValue ? near : station.parseTime(input.value, near);
  const choices = [
    [() => whole, `The whole stay: ${counted(files.length, "file")} over ${duration(whole.end)}`],
    [
      () => ({ start: 0, end: Math.min(page.end, whole.end) }),
      `From the start to the end of this page, ${station.datedText(Math.min(page.end, whole.end))}`,
    ],
    [() => ({ start: typed(from, start), end: typed(to, end) }), "From ", from, " to ", to],
  ];
  const radios = choices.map((_, index) =>
    element("input", { type: "radio", name: "span", checked: !index }),
  );
  const chosen = () => choices[radios.findIndex(({ checked }) => checked)][0]();
  const waiting = element("p", {});
  const count = () => {
    const span = chosen();
    const inside = (row) => row.start < span.end && row.end > span.start;
    const open = rows.filter((row) => row.kind.endsWith("alarm") && !labelOf(row) && inside(row));
    const valid = span.start < span.end;
    to.setCustomValidity(valid ? "" : `Give two times of this stay, such as ${to.defaultValue}.`);
    waiting.textContent = open.length
      ? `Unsure stretches and ${counted(open.length, "undecided alarm")} stay unlabelled.`
      : "Unsure stretches stay unlabelled.";
  };
  const labels = choices.map(([, ...text], index) => element("label", {}, radios[index], ...text));
  const fields = element("fieldset", { oninput: count }, ...labels);
  for (const input of [from, to]) {
    input.addEventListener("input", () => Object.assign(radios[2], { checked: true }));
  }
  count();
  const text =
    "Finished time holds no seizure but those marked and known. The rest of it trains and is " +
    "scored as normal EEG.";
  const isDone = patients.find(({ name }) => name === patient).finished;
  const buttons = [!isDone && "Finish", finished.length && "Reopen"].filter(Boolean);
  const title = `How much of ${patient} ${isDone ? "is to be reopened" : "have you reviewed"}?`;
  const answer = await showDialog(title, [fields, ...paragraphs([text]), waiting], buttons);
  return answer ? { [answer.toLowerCase()]: [chosen().start, chosen().end] } : null;
}

export async function exportAndShow(stay) {
  hint("Exporting…");
  const { command, exports, files, notes } = await json("export", stay.asked, {}).catch((error) => {
    throw new Error(`Not exported. ${error.message}`);
  });
  hint("");
  const open = stay.state.patients.filter(({ finished }) => !finished).map(({ name }) => name);
  const advice = [
    ...notes.map(({ text }) => text),
    open.length &&
      `Not finished: ${open.join(", ")}. Outside finished time, only what you judged is labelled.`,
    command
      ? "To teach the detector what you found:"
      : "Judge some alarms, and the detector can be adapted to this patient.",
  ];
  await showDialog("Exported", [
    ...paragraphs([`${counted(files.length, "file")} in ${exports}:`]),
    element("ul", { tabIndex: -1 }, ...files.map((name) => element("li", {}, name))),
    ...paragraphs(advice),
    ...(command ? [element("code", {}, command)] : []),
  ]);
}
