const filter = document.getElementById("filter");
const buttons = [...document.querySelectorAll("nav button")];
const hosts = [...document.querySelectorAll("tbody tr")].map((row) => ({
  row,
  kinds: row.dataset.kinds.split(" "),
  text: row.textContent.toLowerCase(),
  ids: [...row.querySelectorAll("[title]")].map((cell) => cell.title).join(" ").toLowerCase(),
}));
// A short word, such as a100 or 535, is bound to occur in some UUID.
const has = (host, word) => host.text.includes(word) || (word.length >= 7 && host.ids.includes(word));
let kind = null;

function show() {
  const words = filter.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const host of hosts) {
    const matches = (!kind || host.kinds.includes(kind)) && words.every((word) => has(host, word));
    if (host.row.hidden === matches) host.row.hidden = !matches;
    shown += matches;
  }
  for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.kind === kind);
  document.getElementById("shown").value = shown < hosts.length ? `${shown} of ${hosts.length} hosts` : "";
}

filter.addEventListener("input", show);
for (const button of buttons) {
  button.addEventListener("click", () => {
    kind = kind === button.dataset.kind ? null : button.dataset.kind;
    show();
  });
}
show();
