// Elements are built from text alone, so that no file name or note is ever read as HTML.

export const byId = (id) => document.getElementById(id);

/** An element with these properties, and these children, which are elements or text. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Gives a field its stored text, as `defaultValue`. What the reader is typing is left alone. */
export function fill(id, text) {
  const input = byId(id);
  if (document.activeElement === input && input.value !== input.defaultValue) return;
  const whole = input.value && input.selectionEnd - input.selectionStart === input.value.length;
  input.defaultValue = input.value = text;
  if (whole && document.activeElement === input) input.select();
}

/** Fills a select from [value, text] pairs. */
export function setOptions(select, options) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
}

/** Shows a modal dialog. Resolves to whether the button `confirm`, if there is one, closed it. */
export function showDialog(title, children, confirm = "") {
  const dialog = byId("dialog");
  byId("dialog-title").textContent = title;
  byId("dialog-body").replaceChildren(...children);
  Object.assign(byId("dialog-confirm"), { textContent: confirm, hidden: !confirm });
  byId("dialog-close").textContent = confirm ? "Cancel" : "Close";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

let hintTimer = 0;

/** Shows a line for a few seconds, where it hides neither EEG nor times. */
export function hint(text) {
  Object.assign(byId("hint"), { textContent: text, hidden: false });
  clearTimeout(hintTimer);
  hintTimer = setTimeout(
    () => Object.assign(byId("hint"), { hidden: true }),
    2000 + 40 * text.length,
  );
}

export function counted(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
