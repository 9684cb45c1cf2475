"""The review page's server. Its routes are private to the page.

It holds patients' EEG, so it listens on the loopback address alone, under a path that is a random
token, and answers no request that another site could have caused.
"""

import mimetypes
import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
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
from eegclf.errors import InputError
from eegclf.review._api import Action, Api, Query
from eegclf.review._opening import OpenReview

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
_MOST_BODY_BYTES = 2**21


def _endpoint(
    answer: Callable[..., object], reword: Callable[[str], str], body: type[Action] | None = None
) -> Callable[[Request], Awaitable[Response]]:
    """A route that checks its request, answers in a thread, and sends errors as plain text."""

    async def endpoint(request: Request) -> Response:
        try:
            query: dict[str, Any] = dict(request.query_params)
            arguments: list[object] = [Query(**query)]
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


def _build_app(opened: OpenReview, token: str, reword: Callable[[str], str]) -> ASGIApp:
    api = Api(opened, reword)
    readers = (
        api.state,
        api.scores,
        api.file,
        api.samples,
        api.spectrogram,
        api.explanation,
        api.alike,
        api.searched,
    )
    routes = [
        *(Route(f"/api/{answer.__name__}", _endpoint(answer, reword)) for answer in readers),
        Route("/api/act", _endpoint(api.act, reword, Action), methods=["POST"]),
        Route("/api/export", _endpoint(api.export, reword), methods=["POST"]),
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
    opened: OpenReview,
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
        _build_app(opened, token, reword),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    ready(f"http://{_ADDRESS}:{listener.getsockname()[1]}/{token}/")
    uvicorn.Server(config).run([listener])
