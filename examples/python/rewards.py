"""Watches the arbiter's verdicts, and pays each settled battle's loot exactly once."""

import argparse
import sqlite3
import time

import grpc
from arbiter.v1 import service_pb2 as service
from arbiter.v1 import service_pb2_grpc as rpc
from arbiter.v1 import verdict_pb2 as verdicts

SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (battle_id TEXT, player_id TEXT, loot INTEGER);
CREATE TABLE IF NOT EXISTS feed AS SELECT 0 AS cursor;
"""


def handle(ledger: sqlite3.Connection, verdict: verdicts.Verdict) -> None:
    # One transaction: a crash loses both the payment and the cursor, or neither.
    with ledger:
        if verdict.made_final and verdict.status == verdicts.STATUS_SETTLED:
            for seat, outcome in zip(verdict.seats, verdict.outcome.seats, strict=True):
                payment = (verdict.battle_id, seat.player_id, outcome.values.get("loot", 0))
                ledger.execute("INSERT INTO payments VALUES (?, ?, ?)", payment)
        ledger.execute("UPDATE feed SET cursor = ?", (verdict.cursor,))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ledger", help="an SQLite file for the payments")
    parser.add_argument("--server", default="127.0.0.1:7700")
    args = parser.parse_args()
    arbiter = rpc.ArbiterServiceStub(grpc.insecure_channel(args.server))
    ledger = sqlite3.connect(args.ledger)
    ledger.executescript(SCHEMA)
    while True:
        (cursor,) = ledger.execute("SELECT cursor FROM feed").fetchone()
        try:
            for response in arbiter.WatchVerdicts(service.WatchVerdictsRequest(after_cursor=cursor)):
                handle(ledger, response.verdict)
        except grpc.RpcError as error:
            print("the feed broke off:", error.details(), flush=True)
        time.sleep(1)


if __name__ == "__main__":
    main()
