// Which patient's page is in view. The address says it or, failing that, the history's state.

const section = document.getElementById("patients");
const menu = document.getElementById("menu");
const unknown = document.getElementById("unknown");
const choices = ["patient", "model", "scheme"].map((name) => menu.elements[name]);

/** The id of the page that the menu names. Its options' values are already encoded. */
function chosenId(patient = choices[0].value) {
  return `patient=${patient}&model=${choices[1].value}&scheme=${choices[2].value}`;
}

/** Shows the menu's page, unless the address asks for `strays`, which this report lacks. */
function showChosen(strays = []) {
  section.querySelector(".current")?.classList.remove("current");
  unknown.hidden = !strays.length;
  unknown.textContent = `This report has no ${strays.join(" and no ")}. Choose from the menu.`;
  if (!strays.length) document.getElementById(chosenId())?.classList.add("current");
}

function followAddress() {
  const fragment = location.hash.slice(1);
  const asked = new URLSearchParams(fragment);
  const kept = new URLSearchParams(history.state ?? "");
  const strays = [];
  for (const select of choices) {
    const wanted = asked.get(select.name) ?? kept.get(select.name);
    const option = [...select.options].find(({ value }) => decodeURIComponent(value) === wanted);
    if (option) select.value = option.value;
    else if (asked.has(select.name)) strays.push(`${select.name} “${wanted}”`);
    else if (select.selectedIndex < 0) select.selectedIndex = 0;
  }
  showChosen(strays);
  if (strays.length) {
    // With nothing selected, any choice is a change.
    if (asked.has("patient") && asked.get("patient") !== decodeURIComponent(choices[0].value)) {
      choices[0].selectedIndex = -1;
    }
    section.scrollIntoView();
    return;
  }
  history.replaceState(chosenId(), "");
  if (!choices.some(({ name }) => asked.has(name))) return;
  const target = document.getElementById(fragment);
  if (target && target.id !== chosenId()) {
    target.scrollIntoView();
    target.focus({ preventScroll: true });
  } else {
    history.replaceState(chosenId(), "", `#${chosenId()}`);
    section.scrollIntoView();
    menu.focus({ preventScroll: true });
  }
}

menu.addEventListener("change", () => {
  // Following a link instead would take the keyboard's focus away from the menu.
  if (choices[0].selectedIndex < 0) choices[0].selectedIndex = 0;
  history.pushState(chosenId(), "", `#${chosenId()}`);
  showChosen();
  section.scrollIntoView();
});
addEventListener("hashchange", followAddress);
document.addEventListener("click", ({ target }) => {
  // A link to the present address fires no event, though the reader has scrolled away.
  if (target.closest("a")?.getAttribute("href") === location.hash) setTimeout(followAddress);
});

// Paper gets every patient under the chosen model and scheme.
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    for (const { value } of choices[0].options) {
      document.getElementById(chosenId(value)).classList.toggle("printed", event === "beforeprint");
    }
  });
}

followAddress();
