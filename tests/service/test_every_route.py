"""Every route, as every kind of person: no secret reaches the wrong one, and no one changes another's rows.

A new route needs a line in ROUTES. `{name}` in it is one of the values of `secrets_scene.build`.
"""

import json
import re
from collections import defaultdict
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from urllib.parse import urlencode

from django.conf import settings as site
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.urls import get_resolver

from leaderboard.mail.models import Letter
from leaderboard.uploads.incoming import incoming_folder
from tests.service import secrets_scene
from tests.service.secrets_scene import (
    CHAIR,
    EVERYONE,
    MATE,
    NO_ONE,
    ORGANIZER,
    OTHER,
    RECIPIENTS,
    RIVAL,
    SCORES_AND_READERS,
    STRANGER,
    TEAMMATE,
    USERS,
    WORDS_AND_READERS,
    announcement,
)

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
ORGANIZERS = CHAIR | {OTHER}


@dataclass(frozen=True)
class Ask:
    method: str = "GET"
    # Exactly those for whom it changes a row.
    by: frozenset = NO_ONE
    # The route's parameters, where they are not USUAL.
    at: dict = field(default_factory=dict)
    query: str = ""
    form: dict | None = None
    body: object = None


def get(query="", by=NO_ONE, **at):
    return Ask("GET", by, at, query)


def post(by, at=None, **form):
    return Ask("POST", by, at or {}, form=form)


def send(method, by, body, query="", **at):
    return Ask(method, by, at, query, body=body)


def entry(name):
    return {"id": f"{{{name}}}"}


def comparisons(spelling):
    pairs = (
        *(("rivals", other, "") for other in ("anonymous", "non_best", "withdrawn", "blind", "bundle")),
        *(("best", "rivals", query) for query in ("&split=private", "&version=1")),
        ("best", "anonymous", "&version=3"),
        *(("v_best", "v_rivals", query) for query in ("", "&split=private")),
        *(("v_private", "v_rivals", ""), ("v_best", "v_blind", "")),
    )
    return [get(spelling % (f"{{{a}}}", f"{{{b}}}") + query) for a, b, query in pairs]


USUAL = {"challenge": "c", "track": "t", "slug": "rules", "kind": "pages", "id": "{best}"}
USUAL |= {"name": "speakers", "suffix": "json"}
DRAFT, RUNS, VISIBLE = {"challenge": "d"}, {"track": "b"}, {"track": "v"}
PLAIN = [get()]
WITH_DRAFT = [get(), get(**DRAFT)]
ENTRIES = ("best", "non_best", "private", "withdrawn", "anonymous", "rivals", "blind", "bundle", "trial")
EACH_ENTRY = [get(**entry(name)) for name in (*ENTRIES, "failed", "queued", "v_best", "v_private")]
VIEWS = ("", "split=private", "speaker=a", "speaker=b", "speaker=c", "split=private&speaker=a")
BOARDS = [
    *map(get, VIEWS),
    *(get(f"{board}&{view}") for board in ("round=blind", "version=1", "version=3") for view in VIEWS[:2]),
    *(get(f"{board}&speaker=c") for board in ("round=blind&version=1", "version=1")),
    *(get("split=private", **RUNS), get(**RUNS), get(**DRAFT)),
    *map(get, ("sort=-wer", "sort=macs", "sort=wer_speaker_mean", "sort=name&speaker=c")),
    *(
        get(query, **VISIBLE)
        for query in ("", "split=private", "sort=-rank&training=open&entry_kind=outputs")
    ),
]
# One of each kind of board that is closed to someone.
SOME_BOARDS = [
    *map(get, ("", "split=private", "speaker=c", "round=blind&version=1", "version=3")),
    *(get(**VISIBLE), get(**DRAFT)),
]
EXPORTS = [
    *SOME_BOARDS,
    *(get(f"entry={{{name}}}") for name in ("private", "non_best", "withdrawn", "blind")),
    get("column=wer_speaker_mean"),
    *(get(suffix="csv"), get("entry={v_best},{v_private}", suffix="tex", **VISIBLE)),
]
FILE, ASSET = {"file": "{chunk}"}, {"file": "{asset}"}
NEW_FILE = announcement(b"a file", "new.tsv")
PASSWORDS = {"password1": "a long new phrase", "password2": "a long new phrase"}
NEW_CHALLENGE = {"slug": "new", "protocol": "lrs2-id", "test_set": "sha256:{asset_hash}"}

CHALLENGE = "challenges/<slug:challenge>/"
TRACK, DESK, V1 = CHALLENGE + "tracks/<slug:track>/", CHALLENGE + "desk/", "api/v1/"
ROUTES = {
    "": PLAIN,
    CHALLENGE: WITH_DRAFT,
    CHALLENGE + "pages/<slug:slug>/": WITH_DRAFT,
    CHALLENGE + "team/": [
        *WITH_DRAFT,
        post(USERS, action="register"),
        post(CHAIR, DRAFT, action="register"),
        post(USERS, action="rename", name="Another name"),
        post(USERS, action="invite", username="masked-team"),
        post(NO_ONE, action="accept", invitation="{invitation}"),
        post(MATE, action="drop", invitation="{invitation}"),
        post(NO_ONE, action="leave"),
    ],
    TRACK: BOARDS,
    TRACK + "charts/": SOME_BOARDS,
    TRACK + "charts/<slug:name>.svg": [
        *SOME_BOARDS,
        *(get(query, name="record") for query in ("", "speaker=c")),
        get("split=private", name="record", **VISIBLE),
    ],
    TRACK + "export/": SOME_BOARDS,
    TRACK + "export.<slug:suffix>": EXPORTS,
    "compare/": comparisons("entry=%s&entry=%s"),
    "published/": PLAIN,
    TRACK + "submit/": [*WITH_DRAFT, get(**RUNS), post(USERS, **FILE), post(CHAIR, DRAFT, **FILE)],
    TRACK + "inputs/": [*WITH_DRAFT, get("download=all"), get("download=all", **DRAFT)],
    "submissions/": PLAIN,
    "submissions/<int:id>/": [
        *EACH_ENTRY,
        post(MATE, action="edit", description="Another description"),
        post(MATE, entry("non_best"), action="choose"),
        post(MATE, action="drop"),
        post(MATE, action="withdraw"),
        post(NO_ONE, entry("blind"), action="withdraw"),
        post(MATE, entry("queued"), action="cancel"),
        post(MATE, entry("trial"), action="submit"),
        post(CHAIR, entry("failed"), action="retry"),
        post(CHAIR, action="disqualify", reason="A reason"),
        post(CHAIR, action="reinstate"),
    ],
    "submissions/<int:id>/file/": [get(by=CHAIR, **entry(name)) for name in ("best", "anonymous", "rivals")],
    "submissions/<int:id>/analysis/": [
        *(get(**entry(name)) for name in ("best", "bundle", "v_best", "v_rivals", "v_blind")),
        get("split=private", **entry("v_best")),
    ],
    "results/<int:id>/": [
        *EACH_ENTRY,
        get("version=1"),
        get("version=3"),
        get("version=1", **entry("blind")),
    ],
    "results/<int:id>/<slug:name>.svg": [
        *(get(**entry(name)) for name in ("best", "private", "blind")),
        *map(get, ("split=private", "version=3")),
    ],
    "organize/": [get(), post(ORGANIZERS, **ASSET)],
    "organize/new/": [get(), post(CHAIR, **NEW_CHALLENGE)],
    DESK: [
        *WITH_DRAFT,
        post(CHAIR, action="reveal", round="{closed_round}"),
        post(NO_ONE, {"challenge": "o"}, action="reveal", round="{closed_round}"),
        post(CHAIR, DRAFT, action="publish"),
        post(NO_ONE, action="rescore"),
        post(CHAIR, action="notice", en="A notice"),
    ],
    DESK + "submissions/": [get(), get("show=failed"), get("search=name", challenge="o")],
    DESK + "entrants/": [
        *(get(), get("search=a", challenge="o")),
        *(post(CHAIR, action=action, user="{applicant}") for action in ("approve", "decline", "reset")),
        post(CHAIR, action="remove", user="{member}"),
        *(post(NO_ONE, {"challenge": "o"}, action=a, user="{applicant}") for a in ("approve", "reset")),
    ],
    DESK + "teams/<int:id>/": [
        *(get(**entry("team")), get(challenge="o", **entry("team"))),
        post(CHAIR, entry("team"), action="grant", board="{board}", submissions=1),
        post(CHAIR, entry("team"), action="disqualify", reason="A reason"),
        post(CHAIR, entry("team"), action="reinstate"),
        post(NO_ONE, entry("team") | {"challenge": "o"}, action="disqualify", reason="A reason"),
    ],
    DESK + "audit/": [*WITH_DRAFT, get(challenge="o")],
    DESK + "file/": [
        *WITH_DRAFT,
        post(CHAIR, DRAFT, text=secrets_scene.DRAFT.replace('"set"', '"name-of-asset"')),
    ],
    DESK + "settings/": [*WITH_DRAFT, post(CHAIR, DRAFT, max_team_size=3)],
    DESK + "settings/<slug:kind>/": [
        *(get(kind="tracks"), get(kind="tracks", challenge="o")),
        post(CHAIR, DRAFT, slug="data", **{"text.en": "A page"}),
    ],
    DESK + "settings/<slug:kind>/<slug:slug>/": [*WITH_DRAFT, post(CHAIR, DRAFT, remove="yes")],
    "accounts/signup/": [get(), post({STRANGER}, username="newcomer", **PASSWORDS)],
    "accounts/login/": [get(), post(NO_ONE, login="chair", password="a wrong guess")],
    "accounts/logout/": PLAIN,
    "accounts/inactive/": PLAIN,
    "accounts/password/change/": [get(), post(NO_ONE, oldpassword="a wrong guess", **PASSWORDS)],
    "accounts/password/reset/": [get(), post(EVERYONE, account="lab")],
    "accounts/password/reset/<uidb64>/<token>/": [
        get(uidb64="{uid}", token="{reset_token}"),
        post(
            NO_ONE,
            {"uidb64": "{uid}", "token": "set-password"},
            new_password1="Xq7-Lp2-z",
            new_password2="Xq7-Lp2-z",
        ),
    ],
    "accounts/email/": [get(), post(USERS, email="")],
    "accounts/email/<token>/": [get(by=MATE, token="{mail_token}")],
    "accounts/tokens/": [get(), post(USERS, name="A laptop")],
    "accounts/tokens/<int:id>/revoke/": [post(MATE, entry("api_token"))],
    "language/": [post(USERS, language="zh-hans")],
    "health/": PLAIN,
    "metrics/": PLAIN,
    V1 + "challenges/": PLAIN,
    V1 + CHALLENGE: WITH_DRAFT,
    V1 + CHALLENGE + "definition/": [
        *WITH_DRAFT,
        send("PUT", CHAIR, "{definition}"),
        send("PUT", NO_ONE, "{borrowing}", challenge="o"),
        send("PUT", CHAIR, "{borrowing}", challenge="new"),
    ],
    V1 + CHALLENGE + "registration/": [
        *WITH_DRAFT,
        send("POST", USERS, {}),
        send("POST", CHAIR, {}, **DRAFT),
    ],
    V1 + "assets/": [get(), post(ORGANIZERS, **ASSET)],
    V1 + "assets/uploads/": [send("POST", ORGANIZERS, NEW_FILE)],
    V1 + TRACK + "inputs/": [*WITH_DRAFT, get("round=blind"), get(**RUNS)],
    V1 + TRACK + "board/": BOARDS,
    V1 + TRACK + "export.<slug:suffix>": EXPORTS,
    V1 + "compare/": comparisons("a=%s&b=%s"),
    V1 + TRACK + "runtimes/": [get(**RUNS), get(**DRAFT)],
    V1 + TRACK + "submissions/": [post(USERS, **FILE), post(CHAIR, DRAFT, **FILE)],
    V1 + TRACK + "check/": [post(NO_ONE, **FILE), post(NO_ONE, DRAFT, **FILE)],
    V1 + TRACK + "uploads/": [send("POST", USERS, NEW_FILE), send("POST", CHAIR, NEW_FILE, **DRAFT)],
    V1 + "uploads/<uuid:id>/": [
        get(**entry("upload")),
        send("PUT", NO_ONE, "{chunk}", "offset=0&sha256={checksum}", **entry("upload")),
        send("DELETE", MATE, None, **entry("upload")),
    ],
    V1 + "uploads/<uuid:id>/submit/": [post(MATE, entry("upload"))],
    V1 + "submissions/": PLAIN,
    V1 + "submissions/<int:id>/": [*EACH_ENTRY, send("PATCH", MATE, {"visibility": "private"})],
    V1 + "submissions/<int:id>/submit/": [post(MATE, entry("trial"))],
    V1 + "submissions/<int:id>/cancel/": [post(MATE, entry("queued"))],
    V1 + "submissions/<int:id>/withdraw/": [post(MATE), post(NO_ONE, entry("blind"))],
    V1 + "me/": PLAIN,
    "api/^v1/": PLAIN,
    "api/schema/": PLAIN,
    "api/docs/": PLAIN,
}
# Their views pay no heed to the method.
CHANGED_BY_ANY_METHOD = {"submissions/<int:id>/file/", "accounts/email/<token>/"}

CHANGEABLE = re.compile(
    r"""\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d[:.\d]*  # Times
    | \b[A-Za-z0-9]{64}\b                     # Masked CSRF tokens
    | expires=[^;]* | \w{3},\ \d\d\ \w{3}\ \d{4}\ [\d:]+\ GMT""",
    re.VERBOSE,
)
# Without these on its pages, the walk would say nothing about them.
STATISTICS = ('"intervals":{"wer":[', '"tied_with_leader":true', '"sign_flip":{', "image/svg+xml")
BOOKKEEPING = ("django_session", "monitoring_ratewindow")
WRITE = re.compile(r'\s*(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) "?(\w+)')


def url_patterns(resolver=None, prefix=""):
    for pattern in (resolver or get_resolver()).url_patterns:
        if hasattr(pattern, "url_patterns"):
            yield from url_patterns(pattern, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern), pattern.callback


def test_the_table_has_every_route_method_and_button():
    views = dict(url_patterns())
    assert set(ROUTES) == set(views)
    for route, view in views.items():
        taken = {method for method in METHODS if hasattr(getattr(view, "cls", None), method.lower())}
        assert taken <= {ask.method for ask in ROUTES[route]}, route
    templates = "".join(path.read_text() for path in Path(site.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
    pressed = {(ask.form or {}).get("action") for asks in ROUTES.values() for ask in asks}
    assert set(re.findall(r'name="action" value="(\w+)"', templates)) == pressed - {None}


def test_no_route_tells_a_secret_or_lets_the_wrong_person_change_anything(scene, settings):
    settings.SENDS_MAIL = True
    visitor = Visitor(*secrets_scene.build(scene))
    secrets = Secrets()
    faults = secrets.mailed("the set-up", mail())
    pages = {}
    for route, asks in ROUTES.items():
        for ask, viewer in product([*asks, *other_methods(route)], sorted(EVERYONE)):
            reply = visitor.visit(viewer, route, ask)
            faults += secrets.told_to(viewer, reply.label, reply.text)
            faults += secrets.mailed(reply.label, reply.mail)
            if reply.status >= 500:
                faults.append(f"{reply.label} gives {reply.status}")
            if bool(reply.changed) != (viewer in ask.by):
                faults.append(f"{reply.label} changes {reply.changed or 'nothing'}")
            if ask.method == "GET" and reply.status in (200, 403, 404) and route != "api/schema/":
                pages[reply.label] = viewer, route, ask, reply
    assert secrets.seen[ORGANIZER] >= secrets.meant_for(ORGANIZER)
    assert secrets.seen[TEAMMATE] >= secrets.meant_for(TEAMMATE) - {"a board that is building"}
    for viewer, shown in product((STRANGER, ORGANIZER), STATISTICS):
        assert any(shown in reply.text for each, *_, reply in pages.values() if each == viewer), shown

    # An order, a rank, a bar or a page's very existence can tell a score without spelling it.
    differs = defaultdict(list)
    for viewers in ({STRANGER, RIVAL, OTHER}, {TEAMMATE, ORGANIZER}):
        with undone():
            secrets_scene.change_what_is_hidden_from(min(viewers - CHAIR))
            for viewer, route, ask, before in pages.values():
                if viewer in viewers and not (viewer == ORGANIZER and differs[viewer]):
                    after = visitor.visit(viewer, route, ask)
                    differs[viewer] += [after.label] * (after.text != before.text)
    assert differs.pop(ORGANIZER)
    faults += [f"{label} depends on a hidden score" for labels in differs.values() for label in labels]
    assert not faults, "\n".join(faults)


def other_methods(route):
    """With no body, at the address of the route's first line."""
    first = ROUTES[route][0]
    by = first.by if route in CHANGED_BY_ANY_METHOD else NO_ONE
    unlisted = [method for method in METHODS if all(ask.method != method for ask in ROUTES[route])]
    return [replace(first, method=method, by=by, form=None, body=None) for method in unlisted]


class Secrets:
    def __init__(self):
        self.kinds = secrets_scene.secret_scores() | {word: {word} for word in WORDS_AND_READERS}
        self.readers = SCORES_AND_READERS | WORDS_AND_READERS
        self.seen = defaultdict(set)

    def meant_for(self, viewer):
        return {kind for kind, readers in self.readers.items() if viewer in readers}

    def mailed(self, cause, letters):
        return [
            fault
            for address, *texts in letters
            for fault in self.told_to(
                RECIPIENTS.get(address.partition("@")[0], STRANGER),
                f"{address}'s mail from {cause}",
                " ".join(texts),
            )
        ]

    def told_to(self, viewer, place, text):
        lowered = text.lower()
        found = {*re.findall(r"(?<![\d.])\d+\.\d+", text), *(w for w in WORDS_AND_READERS if w in lowered)}
        faults = []
        for spelling in sorted(found & self.kinds.keys()):
            kinds = self.kinds[spelling]
            self.seen[viewer] |= kinds if len(kinds) == 1 else set()
            if not kinds & self.meant_for(viewer):
                faults.append(f"{place} tells {spelling}, of {' or '.join(sorted(kinds))}")
        return faults


@dataclass(frozen=True)
class Reply:
    label: str
    status: int
    # With its status and headers.
    text: str
    mail: list[tuple[str, str, str]]
    changed: list[str]


class Visitor:
    """Makes each request in the scene as it was built, and undoes it."""

    def __init__(self, clients, values):
        self.clients, self.values = clients, values
        self.cookies = {viewer: deepcopy(client.cookies) for viewer, client in clients.items()}
        self.parts = {path: path.read_bytes() for path in incoming_folder().iterdir() if path.is_file()}

    def visit(self, viewer, route, ask):
        at = USUAL | ask.at
        path = self.fill("/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda m: at[m[1]], route).replace("^", ""))
        path += f"?{self.fill(ask.query)}" if ask.query else ""
        client, before = self.clients[viewer], {}
        client.cookies, client.raise_request_exception = deepcopy(self.cookies[viewer]), False

        def keep_before_writing(execute, sql, *arguments):
            if (write := WRITE.match(sql)) and write[1] not in (*before, *BOOKKEEPING):
                before[write[1]] = rows_of(write[1])
            return execute(sql, *arguments)

        with undone():
            with connection.execute_wrapper(keep_before_writing):
                response = self.request(client, path, ask)
                text = text_of(response)
            changed = [table for table, rows in before.items() if rows != rows_of(table)]
            letters = mail() if Letter._meta.db_table in changed else []
            # The next page says how a button fared.
            if ask.form and "messages" in response.cookies and "Location" in response:
                text += text_of(client.get("/accounts/password/reset/"))
        for part, data in self.parts.items():
            if not part.exists():
                part.write_bytes(data)
        pressed = urlencode({key: value for key, value in (ask.form or {}).items() if key == "action"})
        label = f"{ask.method} {path} {pressed}".strip() + f" as the {viewer}"
        return Reply(label, response.status_code, text, letters, changed)

    def request(self, client, path, ask):
        if ask.form:
            form = {key: self.fill(value) for key, value in ask.form.items()}
            files = {"file": SimpleUploadedFile("sent.tsv", form["file"])} if "file" in form else {}
            return client.post(path, form | files)
        body = self.fill(ask.body)
        data = json.dumps(body) if isinstance(body, dict) else body or b""
        return client.generic(ask.method, path, data, "application/json")

    def fill(self, value):
        if not isinstance(value, str):
            return value
        if whole := re.fullmatch(r"\{(\w+)\}", value):
            return self.values[whole[1]]
        return re.sub(r"\{(\w+)\}", lambda name: str(self.values[name[1]]), value)


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def rows_of(table):
    with connection.cursor() as cursor:
        cursor.execute(f'SELECT * FROM "{table}" ORDER BY 1')
        return cursor.fetchall()


def mail():
    return list(Letter.objects.values_list("address", "subject", "body"))


def text_of(response):
    headers = response.serialize_headers() + b"\n" + response.getvalue()
    return CHANGEABLE.sub("", f"{response.status_code}\n{headers.decode(errors='replace')}")
