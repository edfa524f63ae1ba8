"""A model behind HTTP. Needs the extra `serve`."""

import asyncio
import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, create_model

from hdsa.data.review import MAX_CHARACTERS, Review
from hdsa.errors import HdsaError
from hdsa.inference.coverage import COUNTS
from hdsa.inference.predictor import Predictor
from hdsa.inference.small_batches import SmallBatchScorer

log = logging.getLogger(__name__)

MOST_TEXTS = 1000
MOST_BYTES = 4_000_000
GATHER_MILLISECONDS = 4


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[Annotated[str, Field(max_length=MAX_CHARACTERS)]] = Field(
        max_length=MOST_TEXTS, description="The reviews, as people wrote them.", examples=[["Lovely soup."]]
    )
    users: list[str | int | None] | None = Field(None, description="A user id for each text.", examples=[None])
    products: list[str | int | None] | None = Field(None, description="A product id for each text.", examples=[None])
    vectors: bool = Field(False, description="Add each review's `vector`.")
    counts: bool = Field(False, description="Add `tokens`, `unknown_tokens` and `cut_tokens`.")


class Prediction(BaseModel):
    rating: int | float | str = Field(description="The most likely class.")
    expected_rating: float | None = Field(None, description="The mean rating. Absent if the classes have no order.")
    probabilities: list[float] = Field(description="One for each of the `classes` that /health lists.")
    vector: list[float] | None = None
    tokens: int | None = None
    unknown_tokens: int | None = None
    cut_tokens: int | None = None


class Answer(BaseModel):
    predictions: list[Prediction]


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong with the request.")


def _query_with(features: tuple[str, ...]) -> Any:
    if not features:
        return Query
    described = Field(description=f"For each text, {', '.join(features)}: in this order, or by name.")
    kind = list[list[float | None] | dict[str, float | None]]
    return create_model("Query", __base__=Query, features=(kind, described))


@dataclass
class _Job:
    reviews: list[Review]
    vectors: bool
    counts: bool
    answer: asyncio.Future[list[dict[str, Any]]]


class Batcher:
    """Scores one batch at a time. The requests that arrive meanwhile make the next, so a lone one never waits."""

    def __init__(self, model: Predictor) -> None:
        self.model = model
        self._waiting: list[_Job] = []
        self._working: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)

    async def predict(self, reviews: list[Review], vectors: bool, counts: bool) -> list[dict[str, Any]]:
        job = _Job(reviews, vectors, counts, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if not self._working or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await job.answer

    async def _work(self) -> None:
        while self._waiting:
            jobs, self._waiting = self._waiting, []
            scoring = asyncio.get_running_loop().run_in_executor(self._thread, self._answers, jobs)
            for job, answer in zip(jobs, await scoring, strict=True):
                if not job.answer.cancelled():
                    job.answer.set_exception(answer) if isinstance(answer, Exception) else job.answer.set_result(answer)
            if self._waiting:
                await self._gather(len(self._waiting) + len(jobs))

    async def _gather(self, clients: int) -> None:
        """Busy clients ask again at once. A batch has a fixed cost, so one for all of them is cheaper than two."""
        for _ in range(GATHER_MILLISECONDS):
            if len(self._waiting) < clients:
                await asyncio.sleep(0.001)

    def _answers(self, jobs: list[_Job]) -> list[list[dict[str, Any]] | Exception]:
        reviews = [review for job in jobs for review in job.reviews]
        try:
            rows = iter(self.model.answers(reviews, vectors=any(job.vectors for job in jobs), counts=True))
        except Exception as error:  # it is to fail only the request that caused it
            return [error] if len(jobs) == 1 else [self._answers([job])[0] for job in jobs]
        return [[_as_asked(row, job) for row in islice(rows, len(job.reviews))] for job in jobs]


def _as_asked(row: dict[str, Any], job: _Job) -> dict[str, Any]:
    return {
        name: value
        for name, value in row.items()
        if (job.vectors or name != "vector") and (job.counts or name not in COUNTS)
    }


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def _cause(problem: Any) -> str:
    """Without the input itself, which may be large."""
    if problem["loc"] == ("body",) or problem["type"] == "json_invalid":
        return 'Send a JSON object such as {"texts": ["Good."]}, with Content-Type: application/json.'
    return f"{'.'.join(str(part)[:40] for part in problem['loc'][1:])}: {problem['msg']}."


def application(model: Predictor) -> FastAPI:
    """The ASGI application that `serve` runs."""
    if model.schema.vocabulary.sparse:
        raise HdsaError("This model reads libsvm features, and the server takes text. Use `hdsa predict`.")
    app = FastAPI(title="hdsa", max_body_size=MOST_BYTES, redoc_url=None)
    batcher, query_type = Batcher(model), _query_with(model.settings.features)
    refusals: dict[int | str, dict[str, Any]] = {
        400: {"model": Refusal, "description": "The body cannot be read."},
        413: {"description": f"The body has more than {MOST_BYTES:,} bytes."},
        422: {"model": Refusal, "description": "The body is not a request that this model can answer."},
    }

    @app.exception_handler(RequestValidationError)
    async def refuse_shape(request: Request, error: RequestValidationError) -> Response:
        return _json({"detail": " ".join(map(_cause, error.errors()[:5]))}, 422)

    @app.exception_handler(HdsaError)
    async def refuse_content(request: Request, error: HdsaError) -> Response:
        return _json({"detail": str(error)}, 422)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers once the model is loaded, with what it predicts and takes."""
        return {"status": "ok", "classes": model.classes, "features": model.settings.features}

    @app.post("/predict", response_model=Answer, responses=refusals)
    async def predict(query: query_type) -> Response:  # type: ignore[valid-type]
        """One prediction for each text, in order."""
        given: dict[str, Any] = dict(query)
        vectors, counts = given.pop("vectors"), given.pop("counts")
        return _json({"predictions": await batcher.predict(model.reviews(**given), vectors, counts)})

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HdsaError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
    return listener


def serve(model: Predictor, listener: socket.socket) -> None:
    """Answers until SIGINT or SIGTERM, and then finishes the requests that it has."""
    app = application(model)
    if not model.settings.backbone:  # whose windows have shapes of their own
        model.scorer = SmallBatchScorer(model)
    model.answers([model.example])
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    log.info("Serving %s on %s. The routes are described at %s/docs", model.folder.path, address, address)
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=10)
    uvicorn.Server(config).run([listener])
