"""`stream-nb demo`: the real service on files, fed with messages that a language model wrote and labelled."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

import msgspec
from typer import Option

from consumers.cli.snapshot import show
from stream_nb.inputs.messages import text_of
from stream_nb.settings import Message

_STREAM = Path(__file__).with_name("demo.model-written.tsv")
# How many labels have arrived at each step. The messages after the last are only ever scored.
_STEPS = (1, 2, 4, 10, 30, 100)
_MISLABELLED = "Allotment society: seed swap and compost orders"
_SIMILAR = "Allotment society seed swap postponed"


class _Event(NamedTuple):
    id: str
    text: Message
    label: str | None = None


class _Streams:
    """The files of one service, which is started for each step and resumes from its snapshot."""

    def __init__(self, folder: Path) -> None:
        from consumers.settings import WorkerSettings

        self._labels, self._input = str(folder / "labels.jsonl"), str(folder / "input.jsonl")
        self._output = folder / "predictions.jsonl"
        self.model = str(folder / "model")
        self._settings = WorkerSettings(
            labels=self._labels,
            input=(self._input,),
            output=str(self._output),
            model=self.model,
            until_idle=True,
            # By default a model keeps silent for longer, which would hide its first mistakes.
            classifier={"min_examples": 1},
        )

    def step(self, labels: list[_Event], messages: list[_Event]) -> list[dict[str, Any]]:
        """Append to the streams, let the service catch up, and return its predictions for `messages`."""
        from consumers.events.decoding import encode_event
        from consumers.transports.interface import Outgoing
        from consumers.transports.selection import publish
        from consumers.worker.worker import run_worker

        publish(self._settings, self._labels, (Outgoing(encode_event(e.text, e.id, e.label)) for e in labels))
        publish(self._settings, self._input, (Outgoing(encode_event(e.text, e.id)) for e in messages))
        if run_worker(self._settings).stop.is_set():
            raise KeyboardInterrupt
        return [
            msgspec.json.decode(line) for line in self._output.read_bytes().splitlines()[-len(messages) :]
        ]


def demo(
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Show a flowing stream on the dashboard. Needs the web extra."),
    ] = None,
) -> None:
    """Watch the service learn. Needs no broker and leaves nothing behind."""
    from stream_nb.readers.files import read_batches

    events = [
        _Event(f"m{line}", text, label)
        for batch in read_batches([_STREAM], labels="required")
        for line, text, label in zip(batch.lines, batch.texts, batch.labels, strict=True)
    ]
    print(f"The service runs on temporary files. Its {len(events)} messages and labels are model-written.")
    with TemporaryDirectory(prefix="stream-nb-demo-") as folder:
        if http:
            from consumers.cli.demo_flow import serve_flowing

            serve_flowing([(text_of(event.text), event.label) for event in events], Path(folder), http)
            return
        streams = _Streams(Path(folder))
        _show_learning(streams, events)
        _show_correction(streams)
        print("\n3. Each step ended in a snapshot, and the next resumed from it. The last one:\n")
        show(streams.model)
    print("\nTo see it live, on the dashboard: stream-nb demo --http 127.0.0.1:8080")
    print("Next, with your own messages: stream-nb train FILE --model DIR, or stream-nb run --help")


def _show_learning(streams: _Streams, events: list[_Event]) -> None:
    unseen = events[_STEPS[-1] :]
    print(f"\n1. As labels arrive, predictions improve. The same {len(unseen)} unseen messages each time:\n")
    print("   labels  right  sure", flush=True)
    for start, end in zip((0, *_STEPS), _STEPS, strict=False):
        predictions = streams.step(events[start:end], unseen)
        right = sum(answer["label"] == event.label for answer, event in zip(predictions, unseen, strict=True))
        sure = sum(answer["status"] == "sure" for answer in predictions)
        bar = "not ready: it does not guess" if predictions[0]["status"] == "not_ready" else "#" * right
        print(f"   {end:6}  {right:5}  {sure:4}  {bar}", flush=True)


def _show_correction(streams: _Streams) -> None:
    print(f'\n2. A correction takes effect. Message a1 is "{_MISLABELLED}".\n')
    for label, how in (("spam", "by mistake"), ("ham", "as a correction")):
        [answer] = streams.step([_Event("a1", _MISLABELLED, label)], [_Event("a2", _SIMILAR)])
        print(f"   a1 is labelled {label} {how}:")
        print(f'     "{_SIMILAR}" -> {answer["label"]} ({answer["probability"]:.3f})', flush=True)
