"""Streams battles to the arbiter, resuming after a lost connection, or uploads one whole."""

import argparse
import base64
import json
import queue
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
from arbiter.v1 import record_pb2 as record
from arbiter.v1 import service_pb2 as service
from arbiter.v1 import service_pb2_grpc as rpc
from arbiter.v1 import verdict_pb2 as verdicts
from google.protobuf.json_format import ParseDict

RETRYABLE = (service.REFUSAL_CODE_EVENT_GAP, service.REFUSAL_CODE_UNAVAILABLE)
BATCH_EVENTS = 500


class BattleServer:
    """Keeps each battle's events until a verdict covers its end."""

    def __init__(self, arbiter: rpc.ArbiterServiceStub, battles: list[list[record.Event]]) -> None:
        self.arbiter = arbiter
        self.battles = {events[0].setup.battle_id: events for events in battles}
        self.outbox: queue.Queue[service.ShadowRequest | None] = queue.Queue()
        self.resuming: set[str] = set()

    def run(self) -> Iterator[verdicts.Verdict]:
        while self.battles:
            self.outbox = queue.Queue()
            for battle_id in self.battles:
                self.resume(battle_id)
            try:
                for response in self.arbiter.Shadow(iter(self.outbox.get, None)):
                    for notice in response.notices:
                        yield from self.handle(notice)
                    if not self.battles:
                        break
            except grpc.RpcError as error:
                if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
                    raise
                time.sleep(1)
            finally:
                self.outbox.put(None)

    def resume(self, battle_id: str) -> None:
        self.resuming.add(battle_id)
        batch = service.Batch(battle_id=battle_id, events=self.battles[battle_id][:1], resume=True)
        self.outbox.put(service.ShadowRequest(batches=[batch]))

    def send_from(self, battle_id: str, start: int) -> None:
        """A live relay would go on to send each new event as it writes it."""
        events = self.battles[battle_id]
        for first in range(start, len(events), BATCH_EVENTS):
            part = events[first : first + BATCH_EVENTS]
            batch = service.Batch(battle_id=battle_id, first_event=first, events=part)
            self.outbox.put(service.ShadowRequest(batches=[batch]))

    def handle(self, notice: service.Notice) -> Iterator[verdicts.Verdict]:
        battle_id, kind = notice.battle_id, notice.WhichOneof("kind")
        if battle_id not in self.battles:
            return
        if kind == "progress":
            self.resuming.discard(battle_id)
            self.send_from(battle_id, notice.progress.events)
        elif kind == "ruled" and notice.ruled.end_received:
            del self.battles[battle_id]
            yield notice.ruled.verdict
        elif kind == "refusal" and notice.refusal.code not in RETRYABLE:
            raise ValueError(notice.refusal.message)
        elif kind in ("ruled", "refusal") and battle_id not in self.resuming:
            time.sleep(1)
            self.resume(battle_id)


def verify(arbiter: rpc.ArbiterServiceStub, events: list[record.Event]) -> verdicts.Verdict:
    parts = (events[first : first + BATCH_EVENTS] for first in range(0, len(events), BATCH_EVENTS))
    verdict: verdicts.Verdict = arbiter.Verify(service.VerifyRequest(events=p) for p in parts).verdict
    return verdict


def read_events(path: Path) -> list[record.Event]:
    """Stands in for a game: reads the events of a JSON Lines record."""

    def recode(digits: str) -> str:
        return base64.b64encode(bytes.fromhex(digits)).decode()

    def to_protobuf_json(fields: dict[str, Any]) -> dict[str, Any]:
        for key, value in fields.items():
            if key in ("config", "digest", "final_digest", "trace"):
                fields[key] = recode(value)
            elif key == "frames" and isinstance(value, list):
                fields[key] = [recode(frame) for frame in value]
            elif key == "result" and value:
                fields[key] = f"STANDING_{value.upper()}"
        return fields

    lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    return [ParseDict(json.loads(line, object_hook=to_protobuf_json), record.Event()) for line in lines[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="+", type=Path, help=".jsonl record files")
    parser.add_argument("--server", default="127.0.0.1:7700")
    parser.add_argument("--verify", action="store_true", help="upload each whole instead")
    args = parser.parse_args()
    arbiter = rpc.ArbiterServiceStub(grpc.insecure_channel(args.server))
    battles = [read_events(path) for path in args.records]
    ruled = (verify(arbiter, b) for b in battles) if args.verify else BattleServer(arbiter, battles).run()
    for verdict in ruled:
        rulings = [verdicts.Ruling.Name(seat.ruling) for seat in verdict.seats]
        print(verdict.battle_id, verdicts.Status.Name(verdict.status), *rulings, flush=True)


if __name__ == "__main__":
    main()
