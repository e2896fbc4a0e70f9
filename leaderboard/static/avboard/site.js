const openMenus = () => document.querySelectorAll("details.menu[open]");

document.addEventListener("click", (event) => {
  for (const menu of openMenus()) menu.open = menu.contains(event.target);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

const twoDigits = (number) => String(number).padStart(2, "0");
const localDay = (date) => `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
const localClock = (date) => `${twoDigits(date.getHours())}:${twoDigits(date.getMinutes())}`;
const zoneNames = new Intl.DateTimeFormat("en", { timeZoneName: "shortOffset" });

function showLocalTimes() {
  for (const time of document.querySelectorAll("time[datetime]:not([title])")) {
    const date = new Date(time.dateTime);
    const zone = zoneNames.formatToParts(date).find(({ type }) => type === "timeZoneName").value;
    time.title = time.textContent;
    time.textContent = `${localDay(date)} ${localClock(date)} ${zone.replace("GMT", "UTC").replace(/\+0$/, "")}`;
  }
}
showLocalTimes();
document.addEventListener("htmx:afterSwap", showLocalTimes);

// A round's form is drawn in UTC.
const zone = document.querySelector("select[name=zone]");
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zone?.value === "UTC" && [...zone.options].some(({ value }) => value === ownZone)) {
  zone.value = ownZone;
  for (const input of zone.form.querySelectorAll("[type=datetime-local]")) {
    const date = new Date(`${input.value}Z`);
    if (input.value) input.value = `${localDay(date)}T${localClock(date)}:${twoDigits(date.getSeconds())}`;
  }
}
