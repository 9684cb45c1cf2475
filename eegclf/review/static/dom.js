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

/** Fills a select from [value, text] pairs. Options that it has stay, and so does an open list. */
export function setOptions(select, options) {
  options.forEach(([value, text], index) => {
    const option = select.options[index] ?? select.appendChild(new Option());
    if (option.value !== String(value) || option.textContent !== text) {
      Object.assign(option, { value, textContent: text });
    }
  });
  select.length = options.length;
}

/** Shows a modal dialog with these buttons. Resolves to the one that closed it, or to "". */
export function showDialog(title, children, buttons = []) {
  const dialog = byId("dialog");
  byId("dialog-title").textContent = title;
  byId("dialog-body").replaceChildren(...children);
  byId("dialog-buttons").replaceChildren(
    ...buttons.map((value) => element("button", { value }, value)),
    element("button", { value: "", formNoValidate: true }, buttons.length ? "Cancel" : "Close"),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true });
  });
}

export function paragraphs(texts) {
  return texts.filter(Boolean).map((text) => element("p", {}, text));
}

let hintTimer = 0;

/** Shows a line for a few seconds, where it hides neither EEG nor times. */
export function hint(text) {
  Object.assign(byId("hint"), { textContent: text, hidden: !text });
  clearTimeout(hintTimer);
  hintTimer = setTimeout(
    () => Object.assign(byId("hint"), { hidden: true }),
    2000 + 40 * text.length,
  );
}

export function counted(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
