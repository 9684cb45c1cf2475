"""The review page's server. Its routes are private to the page.

It holds patients' EEG, so it listens on the loopback address alone, under a path that is a random
token, and answers no request that another site could have caused.
"""

import mimetypes
import re
import secrets
import shlex
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, TypeVar

import numpy as np
import uvicorn
from pydantic import Field
from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eegclf._core.messages import printable
from eegclf._core.settings import Finite, Settings
from eegclf.datasets._review import Review
from eegclf.datasets._verdicts import Verdict
from eegclf.errors import InputError
from eegclf.recordings._recording import known_clock
from eegclf.review import _signals as signals
from eegclf.review._editing import Edit
from eegclf.review._export import export_review
from eegclf.review._queue import Scores, build_queue
from eegclf.review._session import Session, Shown
from eegclf.windows import read_windows
from eegclf.windows._labels import merge_intervals

STATIC = Path(__file__).with_name("static")

_ADDRESS = "127.0.0.1"
# Any port, since SSH may forward another one to ours.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_MOST_BODY_BYTES = 2**16
_MOST_TILES_KEPT = 1024
_Natural = Annotated[int, Field(ge=0, lt=2**40)]
_Asked = TypeVar("_Asked", bound=Settings)


class _Place(Settings):
    """The numbers in a request's path and query."""

    index: _Natural = 0
    scoring: _Natural = 0
    first: _Natural = 0
    count: Annotated[int, Field(ge=1, le=2**16)] = 1
    tile: Annotated[int, Field(ge=0, lt=2**20)] = 0
    start: Finite = 0.0
    since: int = -1


class _Change(Settings):
    """Only the `changed` fields of `verdict` replace stored ones, so other tabs' edits stay."""

    id: str
    verdict: Verdict | None
    changed: list[str] = Field(default_factory=list)


class _Finished(Settings):
    finished: bool


class _Api:
    """The answer to each route: bytes, None, or data that is sent as JSON."""

    def __init__(self, session: Session, reword: Callable[[str], str]) -> None:
        self.session, self.reword = session, reword
        self._saving = Lock()
        self._explaining = Lock()  # Numba's threads cannot be started from two threads at once.
        self._tile = lru_cache(_MOST_TILES_KEPT)(self._compute_tile)

    def describe_session(self, _: _Place) -> object:
        session = self.session
        return {
            "name": printable(session.folder.absolute().name),
            "isRun": session.is_run,
            "simulated": session.simulated,
            "notes": [self.reword(printable(note)) for note in session.notes],
            "scorings": [scoring.name for scoring in session.scorings],
            "recordings": [
                {
                    "name": shown.name,
                    "duration": shown.recording.duration,
                    "clock": known_clock(shown.recording),
                    "pauses": [(pause.at, pause.length) for pause in shown.recording.pauses],
                }
                for shown in session.recordings
            ],
            "spectrogram": {
                "columns": signals.TILE_COLUMNS,
                "columnSeconds": signals.COLUMN_S,
                "bins": signals.BINS,
                "highestHz": signals.HIGHEST_HZ,
                "lowestDb": signals.LOWEST_DB,
                "decibels": signals.DECIBELS,
            },
        }

    def queue(self, place: _Place) -> object:
        scores = self.session.scorings[place.scoring].scores()
        queue = build_queue(scores, misses_first=self.session.is_run)
        return [
            {"recording": index, "kind": kind, **item._asdict()}
            | {"predicted": scores[index].predicted.get(item.peak, "")}
            for index, kind, item in queue
        ]

    def describe_recording(self, place: _Place) -> object:
        shown = self._shown(place)
        recording = shown.whole
        scores = self.session.scorings[place.scoring].scores()[place.index]
        return {
            "patient": shown.patient,
            "date": recording.start and recording.start.date(),
            "sfreq": signals.shown_sfreq(recording),
            "segments": recording.segments,
            "pairs": recording.pairs,
            "scoredPairs": shown.recording.pairs,
            "asStored": shown.options.channels == "as-is",
            "electrodes": shown.electrodes.pairs if shown.electrodes else (),
            "sides": list(signals.hemispheres(recording)),
            "marks": [{"time": mark.onset, "text": mark.text} for mark in recording.annotations],
            "known": shown.known,
            "notes": [self.reword(printable(note)) for note in shown.notes],
            **_describe_scores(scores),
        }

    def pairs(self, place: _Place) -> bytes:
        return signals.read_shown(self._shown(place).whole, place.first, place.count).tobytes()

    def electrodes(self, place: _Place) -> bytes:
        shown = self._shown(place)
        if shown.electrodes is None:
            raise InputError(f"{shown.name} stores pairs, and no single electrodes.")
        return signals.read_shown(shown.electrodes, place.first, place.count).tobytes()

    def spectrogram(self, place: _Place) -> bytes:
        return self._tile(place.index, place.tile)

    def explanation(self, place: _Place) -> object:
        """The model's leading channels with their `shares` or, without those, the `louder` ones."""
        from eegclf.detector._explain import leading_channels, louder_pairs  # Slow to import.

        scoring, recording = self.session.scorings[place.scoring], self._shown(place).recording
        answer: dict[str, object] = {"shares": [], "louder": [], "sources": []}
        with self._explaining:
            try:
                found = scoring.explain(place.index, place.start)
            except InputError as error:
                answer["reason"] = self.reword(printable(str(error)))
            else:
                answer["sources"] = [asdict(source) for source in found.sources]
                if found.localised:
                    shares = dict(zip(found.channels, found.contributions, strict=True))
                    names = leading_channels(found.channels, found.contributions)
                    return answer | {"shares": [(name, shares[name]) for name in names]}
            window = scoring.scores()[place.index].window
            with suppress(InputError):  # A model may read shorter windows than this measure can.
                [samples] = read_windows(recording, [place.start], window=window)
                answer["louder"] = louder_pairs(samples, recording.sfreq, recording.pairs)
        return answer

    def verdicts(self, place: _Place) -> object:
        review = self.session.store.read()
        return None if review.revision == place.since else self._verdicts(review)

    def change(self, place: _Place, change: _Change) -> object:
        store, name = self.session.store, self._shown(place).name
        own = change.verdict
        fields = {key: getattr(own, key) for key in change.changed}
        stretch = own.stretch if own else (0, 1)
        edit = Edit(stretch=stretch, id=change.id, remove=not own, **fields)
        store.edit({name: 0.0}, [edit])
        return self._verdicts(store.read())

    def finish(self, place: _Place, body: _Finished) -> object:
        with self._saving:
            self.session.register(place.scoring, [place.index])
            name = self._shown(place).name
            self.session.store.finish({name: 0.0}, (0, np.inf), body.finished)
            return self._verdicts(self.session.store.read())

    def export(self, _: _Place) -> object:
        folder = self.session.store.folder
        paths = export_review(folder)
        trust = [f"--trust={name}" for name in self.session.trust]
        given = map(str, filter(None, (self.session.model_file, folder, *trust)))
        return {
            "command": printable(f"eegclf adapt {shlex.join(given)} --out patient.eegclf"),
            "exports": printable(str(paths[0].parent)),
            "files": [printable(path.relative_to(paths[0].parent).as_posix()) for path in paths],
        }

    def _shown(self, place: _Place) -> Shown:
        return self.session.recordings[place.index]

    def _compute_tile(self, index: int, tile: int) -> bytes:
        return signals.spectrogram_tile(self.session.recordings[index].whole, tile).tobytes()

    def _verdicts(self, review: Review) -> object:
        recordings = [review.recordings[shown.name] for shown in self.session.recordings]
        return {
            "revision": review.revision,
            "recordings": [
                {"verdicts": own.verdicts, "finished": bool(own.finished)} for own in recordings
            ],
        }


def _describe_scores(scores: Scores) -> Mapping[str, object]:
    """The overview's score track. Thresholds are given where they change."""
    starts, judged, thresholds = scores.starts, scores.judged, scores.thresholds
    changes = np.flatnonzero(np.diff(np.nan_to_num(thresholds / 2), prepend=np.nan) != 0)
    values = np.concatenate([judged, thresholds])
    values = values[np.isfinite(values)]
    low, high = (np.quantile(values, 0.01), values.max()) if len(values) else (0.0, 1.0)
    unusable = starts[np.isnan(judged)].tolist()
    return {
        "window": scores.window,
        "starts": starts.tolist(),
        "scores": judged.round(4).tolist(),
        "scoreRange": (low - 0.1 * (high - low), high + 0.05 * (high - low) + 1e-6),
        "thresholds": np.column_stack([starts[changes], thresholds[changes]]).tolist(),
        "unusable": merge_intervals([(start, start + scores.window) for start in unusable]),
        "alarms": scores.stretches("alarm", "false-alarm", "caught"),
    }


def _endpoint(
    answer: Callable[..., object], reword: Callable[[str], str], body: type[_Asked] | None = None
) -> Callable[[Request], Awaitable[Response]]:
    """A route that checks its request, answers in a thread, and sends errors as plain text."""

    async def endpoint(request: Request) -> Response:
        try:
            numbers = {**request.query_params, **request.path_params}
            arguments: list[object] = [_Place(**{k: from_json(str(v)) for k, v in numbers.items()})]
            if body:
                arguments.append(body(**dict(from_json(await request.body()))))
            content = await run_in_threadpool(answer, *arguments)
        except (ValueError, TypeError) as error:  # InputError is one.
            return PlainTextResponse(reword(printable(str(error))), 400)
        except LookupError:
            return PlainTextResponse("This review has no such recording. Reload the page.", 404)
        except OSError as error:
            text = f"{printable(str(error))}. Check that the disk has room and can be written."
            return PlainTextResponse(text, 507)
        if content is None:
            return Response(status_code=204)
        if isinstance(content, bytes):
            return Response(content, media_type="application/octet-stream")
        return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")

    return endpoint


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    """`app` for those who have the token, under our own Host and Origin, with strict headers."""

    def refusal(scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _OWN_HOST.fullmatch(host) or headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("This server answers only its own page.", 403)
        given = scope["path"].lstrip("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            text = (
                "Open the whole address that eegclf review printed. It changes at every start; "
                "to follow an older link, add that link's part from # on."
            )
            return PlainTextResponse(text, 403)
        length = int(headers.get("content-length", 0))
        if length > _MOST_BODY_BYTES or "transfer-encoding" in headers:
            return PlainTextResponse("The request is too long.", 413)
        return None

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *Headers(_HEADERS).raw]
            await send(message)

        await (refusal(scope) or app)(scope, receive, send_with_headers)

    return guard


def _build_app(session: Session, token: str, reword: Callable[[str], str]) -> ASGIApp:
    api, one = _Api(session, reword), "/recordings/{index:int}"
    table: list[tuple[str, str, Callable[..., object], Any]] = [
        ("GET", "/session", api.describe_session, None),
        ("GET", "/queue", api.queue, None),
        ("GET", "/verdicts", api.verdicts, None),
        ("GET", one, api.describe_recording, None),
        ("GET", f"{one}/pairs", api.pairs, None),
        ("GET", f"{one}/electrodes", api.electrodes, None),
        ("GET", f"{one}/spectrogram", api.spectrogram, None),
        ("GET", f"{one}/explanation", api.explanation, None),
        ("PATCH", f"{one}/verdicts", api.change, _Change),
        ("PUT", f"{one}/finished", api.finish, _Finished),
        ("POST", "/export", api.export, None),
    ]
    routes = [
        Route(f"/api{path}", _endpoint(answer, reword, body), methods=[method])
        for method, path, answer, body in table
    ]
    mimetypes.add_type("text/javascript", ".js")  # The Windows registry may say otherwise.
    page = Mount("/", StaticFiles(directory=STATIC, html=True))
    return _guarded(Starlette(routes=[Mount(f"/{token}", routes=[*routes, page])]), token)


def listen(port: int = 0) -> socket.socket:
    """A socket on the loopback address; port 0 takes a free one."""
    try:
        listener = socket.create_server((_ADDRESS, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {error.strerror}. Choose another with `port=`, or leave "
            "it out."
        ) from error
    # asyncio leaves Nagle's algorithm on for such a socket, which delays short answers by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    session: Session,
    listener: socket.socket,
    *,
    ready: Callable[[str], None],
    reword: Callable[[str], str] = str,
) -> None:
    """Serve the page until the process is interrupted.

    `ready` is called with its address. `reword` changes messages before the page shows them.
    """
    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        _build_app(session, token, reword),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    ready(f"http://{_ADDRESS}:{listener.getsockname()[1]}/{token}/")
    uvicorn.Server(config).run([listener])
