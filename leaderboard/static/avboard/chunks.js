// Sends a file in chunks, and goes on from what the server has after any interruption.

const PASSING_FAULTS = ["bad_checksum", "cut_short", "misplaced_chunk", "upload_incomplete"];
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 15_000;
const SILENCE_MS = 90_000;

// `detail` is the server's own wording, where it gave one.
export class UploadError extends Error {
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

// `report(phase, done)` hears of "reading", "sending", "reconnecting" and "submitting". Gives what it became.
export async function sendInChunks(file, fields, { beginUrl, chunkBytes, csrfToken, signal, report }) {
  const send = (method, url, body, onProgress) => request(method, url, body, csrfToken, signal, onProgress);
  const persist = (attempt) => retry(attempt, signal, () => report("reconnecting"));

  const checksums = [];
  for (let offset = 0; offset < file.size; offset += chunkBytes) {
    signal.throwIfAborted();
    report("reading", offset);
    checksums.push(await sha256(await readChunk(file, offset, chunkBytes)));
  }
  const fingerprint = await sha256(new TextEncoder().encode(checksums.join("")));
  const description = JSON.stringify({ ...fields, file_name: file.name, size: file.size, fingerprint });
  let reply = await persist(() => send("POST", beginUrl, new Blob([description], { type: "application/json" })));

  const url = `/api/v1/uploads/${reply.id}/`;
  while ("received" in reply) {
    reply = await persist(async (isRetry) => {
      const offset = (isRetry ? await send("GET", url) : reply).received;
      if (offset === file.size) {
        report("submitting", offset);
        return send("POST", `${url}submit/`);
      }
      report("sending", offset);
      const [chunk, checksum] = [await readChunk(file, offset, chunkBytes), checksums[offset / chunkBytes]];
      if ((await sha256(chunk)) !== checksum) throw new UploadError("unreadable");
      return send("PUT", `${url}?offset=${offset}&sha256=${checksum}`, chunk, (sent) => report("sending", offset + sent));
    });
  }
  return reply;
}

function readChunk(file, offset, length) {
  return file.slice(offset, offset + length).arrayBuffer().catch(() => {
    throw new UploadError("unreadable");
  });
}

async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function retry(attempt, signal, onPause) {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(failures > 0);
    } catch (error) {
      signal.throwIfAborted();
      if (error.code !== "unreachable" && !PASSING_FAULTS.includes(error.code)) throw error;
    }
    onPause();
    await new Promise((resolve) => setTimeout(resolve, Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS)));
  }
}

// `fetch` cannot tell how much of a body has left.
function request(method, url, body, csrfToken, signal, onProgress) {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    const abort = () => xhr.abort();
    let watchdog = setTimeout(abort, SILENCE_MS);
    signal.addEventListener("abort", abort);
    xhr.upload.onprogress = (event) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, SILENCE_MS);
      onProgress?.(event.loaded);
    };
    xhr.onloadend = () => {
      clearTimeout(watchdog);
      signal.removeEventListener("abort", abort);
      const { status, response } = xhr;
      if (status >= 200 && status < 300 && response) resolve(response);
      else if (status < 300 || status === 408 || status >= 500) reject(new UploadError("unreachable"));
      else if (status === 401 || status === 403) reject(new UploadError("logged_out"));
      else reject(new UploadError(response?.code ?? "blocked", response?.detail));
    };
    xhr.open(method, url);
    xhr.responseType = "json";
    xhr.setRequestHeader("X-CSRFToken", csrfToken);
    xhr.send(body);
  });
}
