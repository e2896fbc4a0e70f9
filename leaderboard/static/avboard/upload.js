// The upload form. Its wording comes from the page, which is translated.

import { sendInChunks } from "./chunks.js";

const SPEED_WINDOW_MS = 30_000;
const SIZE_UNITS = ["kilobyte", "megabyte", "gigabyte"];

const form = document.getElementById("upload");
const fieldset = form.querySelector("fieldset");
const actions = form.querySelector(".actions");
const panel = document.getElementById("transfer");
let transfer = null;
let isSent = false;

form.addEventListener("submit", (event) => {
  const input = form.elements.file;
  const file = input.files[0];
  // The server hangs up on an oversized upload, and a browser would show that as a broken connection.
  if (file.size > Number(input.dataset.mostBytes)) {
    event.preventDefault();
    showRefusal(input.dataset.tooLarge);
    return;
  }
  // A double click would spend the quota twice. A disabled button would not send its name.
  if (isSent) return event.preventDefault();
  isSent = true;
  // Browsers compute checksums only on HTTPS and on localhost. Elsewhere the form is posted as it is.
  if (panel && crypto.subtle && file.size >= Number(panel.dataset.leastBytes)) {
    event.preventDefault();
    upload(file, event.submitter?.name === "trial");
  }
});
form.addEventListener("change", () => (isSent = false));
window.addEventListener("pageshow", () => setBusy(transfer !== null));
window.addEventListener("beforeunload", (event) => transfer && event.preventDefault());
panel?.querySelector("button").addEventListener("click", () => {
  transfer?.abort();
  transfer = null;
  setBusy(false);
  document.getElementById("paused").hidden = false;
});

async function upload(file, trial) {
  const { file: _, csrfmiddlewaretoken: csrfToken, ...fields } = Object.fromEntries(new FormData(form));
  Object.assign(fields, { trial, declarations: {}, links: fields.links?.match(/\S+/g) ?? [] });
  for (const { name, value } of form.querySelectorAll("[data-declaration]")) fields.declarations[name] = value;
  const { signal } = (transfer = new AbortController());
  const { beginUrl, chunkBytes } = panel.dataset;
  for (const note of document.querySelectorAll("#refusal, #unfinished, #paused")) note.hidden = true;
  setBusy(true);
  try {
    const options = { beginUrl, chunkBytes: Number(chunkBytes), csrfToken, signal, report: reporter(file.size) };
    const { url } = await sendInChunks(file, fields, options);
    transfer = null;
    location.assign(url);
  } catch (error) {
    if (signal.aborted) return;
    transfer = null;
    setBusy(false);
    showRefusal(error.message || panel.dataset[error.code]);
  }
}

function setBusy(isBusy) {
  fieldset.disabled = isSent = isBusy;
  if (!panel) return;
  panel.hidden = !isBusy;
  actions.hidden = isBusy;
}

function showRefusal(text) {
  document.getElementById("refusal-text").textContent = text;
  document.getElementById("refusal").hidden = false;
  document.getElementById("refusal").scrollIntoView({ block: "nearest" });
}

function reporter(size) {
  const [label, bar, amount, timeLeft] = ["phase", "bar", "amount", "time"].map((part) => document.getElementById(`transfer-${part}`));
  let samples = [];
  let current = null;
  return (phase, done) => {
    if (phase !== current) {
      [current, samples] = [phase, []];
      label.textContent = panel.dataset[phase];
      timeLeft.textContent = "";
    }
    if (done === undefined) return;
    bar.value = done / size;
    amount.textContent = fill(panel.dataset.amount, { done: formatSize(done), total: formatSize(size) });

    const now = performance.now();
    samples.push({ now, done });
    while (samples.length > 2 && now - samples[0].now > SPEED_WINDOW_MS) samples.shift();
    if (done > samples[0].done) {
      const seconds = ((size - done) * (now - samples[0].now)) / (done - samples[0].done) / 1000;
      timeLeft.textContent = fill(panel.dataset.timeLeft, { time: formatDuration(seconds) });
    }
  };
}

const fill = (template, values) => template.replace(/\{(\w+)\}/g, (_, key) => values[key]);

function formatUnit(value, unit, digits) {
  const options = { style: "unit", unit, minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat(document.documentElement.lang, options).format(value);
}

// In steps of 1,024, as the page's other sizes and the limits are.
function formatSize(bytes) {
  const power = Math.min(Math.max(Math.floor(Math.log2(bytes) / 10), 1), SIZE_UNITS.length);
  return formatUnit(bytes / 1024 ** power, SIZE_UNITS[power - 1], power === SIZE_UNITS.length ? 2 : 1);
}

function formatDuration(seconds) {
  if (seconds < 90) return formatUnit(Math.ceil(seconds), "second", 0);
  return seconds < 5400 ? formatUnit(seconds / 60, "minute", 0) : formatUnit(seconds / 3600, "hour", 1);
}
