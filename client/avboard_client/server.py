"""The API's requests."""

import json
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import quote

import httpx

from avboard_client.credentials import Credentials
from avboard_client.entries import Entry
from avboard_client.errors import Failure, Unreachable
from avboard_client.language import preferred_language

Json = dict[str, Any]

TIMEOUT = httpx.Timeout(300, connect=10)
# For requests that are tried again, so that a connection that has gone silent is soon replaced.
RETRY_TIMEOUT = httpx.Timeout(90, connect=10)
BOARD_PAGE_SIZE = 1000
DOWNLOAD_BLOCK_BYTES = 2**16


class Track(NamedTuple):
    path: str
    takes_audio: bool
    takes_outputs: bool
    takes_bundles: bool


class Server:
    def __init__(self, credentials: Credentials) -> None:
        if not (credentials.token.isascii() and credentials.token.isprintable()):
            raise Failure("bad_token", "That is not an API token. Copy it again from /accounts/tokens/.")
        self.url = credentials.url
        headers = {"Authorization": f"Token {credentials.token}"} if credentials.token else {}
        self.http = httpx.Client(headers=headers | {"Accept-Language": preferred_language()}, timeout=TIMEOUT)

    def account(self) -> Json:
        try:
            return dict(self._request("GET", "me/"))
        except Failure as failure:
            if failure.code != "not_logged_in":
                raise
            detail = f"That is not a valid token. Create one at {self.url}/accounts/tokens/"
            raise Failure(failure.code, detail) from None

    def challenges(self, only: str | None) -> list[Json]:
        if only:
            return [self._request("GET", _challenge_path(only))]
        return list(self._request("GET", "challenges/"))

    def track(self, challenge: str, slug: str) -> Track:
        tracks = {track["slug"]: track for track in self.challenges(challenge)[0]["tracks"]}
        if slug not in tracks:
            raise Failure(
                "not_found", f'There is no track "{slug}". This challenge has: {", ".join(tracks)}.'
            )
        found = tracks[slug]
        return Track(
            _track_path(challenge, slug), found["takes_audio"], found["takes_outputs"], found["takes_bundles"]
        )

    def registration(self, challenge: str) -> Json:
        return dict(self._request("GET", _challenge_path(challenge) + "registration/"))

    def register(self, challenge: str, terms_sha256: str, note: str) -> Json:
        acceptance = {"terms_sha256": terms_sha256, "note": note}
        return dict(self._request("POST", _challenge_path(challenge) + "registration/", json=acceptance))

    def inputs(self, track: Track, round_: str | None, with_media: bool) -> Generator[bytes, None, None]:
        query = {"media": with_media} | ({"round": round_} if round_ else {})
        with self._stream("GET", track.path + "inputs/", params=query) as response:
            if not response.is_success or response.headers.get("Content-Type") != "application/x-tar":
                self._read_json(response)
                raise _not_avboard(response)
            yield from response.iter_bytes(DOWNLOAD_BLOCK_BYTES)

    def runtimes(self, challenge: str, track: str) -> list[Json]:
        return list(self._request("GET", _track_path(challenge, track) + "runtimes/"))

    def check_listing(self, track: Track, name: str, files: Iterable[Json]) -> Json:
        lines = "".join(json.dumps(file, ensure_ascii=False) + "\n" for file in files).encode()
        options = {"params": {"name": name}, "headers": {"Content-Type": "application/jsonl"}}
        return dict(self._request("POST", track.path + "check/", content=lines, **options))

    def check_transcripts(
        self, track: Track, file_name: str, file: IO[bytes], declared: Mapping[str, str]
    ) -> Json:
        form = {"data": {"declarations": json.dumps(declared)}, "files": {"file": (file_name, file)}}
        return dict(self._request("POST", track.path + "check/", **form))

    def begin_upload(self, track: Track, entry: Entry, file: Json) -> Json:
        description = file | entry.as_json()
        return dict(self._request("POST", track.path + "uploads/", json=description, timeout=RETRY_TIMEOUT))

    def upload(self, id_: str) -> Json:
        return dict(self._request("GET", f"uploads/{id_}/", timeout=RETRY_TIMEOUT))

    def add_chunk(self, id_: str, offset: int, sha256: str, length: int, blocks: Iterable[bytes]) -> Json:
        options = {
            "params": {"offset": offset, "sha256": sha256},
            "headers": {"Content-Type": "application/octet-stream", "Content-Length": str(length)},
        }
        return dict(self._request("PUT", f"uploads/{id_}/", content=blocks, timeout=RETRY_TIMEOUT, **options))

    def finish_upload(self, id_: str) -> Json:
        return dict(self._request("POST", f"uploads/{id_}/submit/"))

    def submit(self, track: Track, file_name: str, file: IO[bytes], entry: Entry) -> Json:
        fields = entry.as_form()
        return self._submit(track.path + "submissions/", data=fields, files={"file": (file_name, file)})

    def submit_trial(self, id_: int) -> Json:
        return self._submit(f"submissions/{id_}/submit/")

    def _submit(self, path: str, **options: Any) -> Json:
        try:
            return dict(self._request("POST", path, **options))
        except Unreachable as failure:
            raise Failure(failure.code, f"{failure} Look at `avb status` before you send it again.") from None

    def submission(self, id_: int) -> Json:
        return dict(self._request("GET", f"submissions/{id_}/"))

    def edit(self, id_: int, changes: Json) -> Json:
        return dict(self._request("PATCH", f"submissions/{id_}/", json=changes))

    def cancel(self, id_: int) -> Json:
        return dict(self._request("POST", f"submissions/{id_}/cancel/"))

    def withdraw(self, id_: int) -> Json:
        return dict(self._request("POST", f"submissions/{id_}/withdraw/"))

    def submissions(self, count: int) -> Json:
        return dict(self._request("GET", "submissions/", params={"page_size": count}))

    def board(self, challenge: str, track: str, filters: Mapping[str, str], top: int | None) -> Json:
        """Every page of the board as one, or only its first `top` rows."""
        size = min(top or BOARD_PAGE_SIZE, BOARD_PAGE_SIZE)
        rows: list[Json] = []
        while True:
            parameters = {**filters, "page": len(rows) // size + 1, "page_size": size}
            page: Json = self._request("GET", _track_path(challenge, track) + "board/", params=parameters)
            rows += page["results"]
            if not page["next"] or (top and len(rows) >= top):
                return page | {"results": rows[:top], "next": None, "previous": None}

    def compare(self, query: Mapping[str, str]) -> Json:
        return dict(self._request("GET", "compare/", params=query))

    def export(self, challenge: str, track: str, suffix: str, query: Mapping[str, str]) -> bytes:
        with self._stream("GET", f"{_track_path(challenge, track)}export{suffix}", params=query) as response:
            if not response.is_success:
                self._read_json(response)
            return response.read()

    def assets(self) -> list[Json]:
        return list(self._request("GET", "assets/"))

    def begin_asset(self, kind: str, file: Json) -> Json:
        return dict(
            self._request("POST", "assets/uploads/", json=file | {"kind": kind}, timeout=RETRY_TIMEOUT)
        )

    def apply(self, definition: Json, rescore: bool) -> Json:
        # A time without a zone stays so, for the server to refuse.
        body = json.dumps(definition, ensure_ascii=False, default=lambda moment: moment.isoformat())
        options = {"params": {"rescore": rescore}, "headers": {"Content-Type": "application/json"}}
        path = _challenge_path(definition["slug"]) + "definition/"
        return dict(self._request("PUT", path, content=body, **options))

    def _request(self, method: str, path: str, **options: Any) -> Any:
        with self._stream(method, path, **options) as response:
            return self._read_json(response)

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self.http.stream(method, f"{self.url}/api/v1/{path}", **options) as response:
                yield response
        except (httpx.InvalidURL, httpx.RequestError) as error:
            raise Unreachable("unreachable", f"Cannot reach {self.url}: {str(error).rstrip('.')}.") from None

    def _read_json(self, response: httpx.Response) -> Any:
        response.read()
        if response.is_server_error or response.status_code == httpx.codes.REQUEST_TIMEOUT:
            cause = f"{self.url} failed with status {response.status_code}."
            with suppress(KeyError, TypeError, ValueError):
                cause += f" {response.json()['detail']}"
            raise Unreachable("server_error", cause)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise Failure("not_logged_in", f"The server needs a valid token. Run: avb login {self.url}")
        if response.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            raise Failure(
                "proxy_limit", f"A proxy before {self.url} refuses bodies this large. Tell the organizers."
            )
        try:
            body = response.json()
            if response.is_success:
                return body
            raise Failure(body["code"], body["detail"])
        except (KeyError, TypeError, ValueError):
            if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
                detail = f"A proxy before {self.url} has had too many requests from here. Try again later."
                raise Failure("rate_limited", detail) from None
            raise _not_avboard(response) from None


def _not_avboard(response: httpx.Response) -> Failure:
    return Failure(
        "not_avboard",
        f"{response.url} answered with status {response.status_code}, and not as avboard's API does. "
        "Check the server's address, and the names that you gave.",
    )


def _challenge_path(challenge: str) -> str:
    return f"challenges/{quote(challenge, safe='')}/"


def _track_path(challenge: str, track: str) -> str:
    return f"{_challenge_path(challenge)}tracks/{quote(track, safe='')}/"
