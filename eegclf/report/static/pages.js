// Which patient's page is in view. The address says it, and the menu changes the address.

const section = document.getElementById("patients");
const menu = document.getElementById("menu");
const choices = ["patient", "model", "scheme"].map((name) => menu.elements[name]);

/** The id of the page that the menu names. Its options' values are already encoded. */
function chosenId(patient = choices[0].value) {
  return `patient=${patient}&model=${choices[1].value}&scheme=${choices[2].value}`;
}

function showChosen() {
  section.querySelector(".current")?.classList.remove("current");
  document.getElementById(chosenId())?.classList.add("current");
}

function followAddress() {
  const fragment = location.hash.slice(1);
  const asked = new URLSearchParams(fragment);
  const named = choices.filter(({ name }) => asked.has(name));
  for (const select of named) {
    const wanted = ({ value }) => decodeURIComponent(value) === asked.get(select.name);
    select.value = [...select.options].find(wanted)?.value ?? select.value;
  }
  showChosen();
  if (!named.length) return;
  const target = document.getElementById(fragment);
  if (target && target.id !== chosenId()) {
    target.scrollIntoView();
    target.focus({ preventScroll: true });
  } else {
    history.replaceState(null, "", `#${chosenId()}`);
    section.scrollIntoView();
    menu.focus({ preventScroll: true });
  }
}

menu.addEventListener("change", () => {
  // Following a link instead would take the keyboard's focus away from the menu.
  history.pushState(null, "", `#${chosenId()}`);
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
