"""Runs the examples against a real server. The ARBITER variable names its binary."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import grpc
import pytest
from arbiter.v1 import service_pb2_grpc as rpc
from arbiter.v1 import verdict_pb2 as verdicts

import battle_server

ARBITER = os.environ["ARBITER"]
HERE = Path(__file__).parent


def arbiter(*args):
    output = subprocess.run([ARBITER, *map(str, args)], check=True, capture_output=True, text=True)
    return [json.loads(line) for line in output.stdout.splitlines()]


class Server:
    def __init__(self, data):
        self.data, self.address = data, "127.0.0.1:0"
        self.start()

    def start(self):
        flags = ["--listen", self.address, "--admin", "127.0.0.1:0", "--data", self.data]
        self.process = subprocess.Popen([ARBITER, "serve", *flags], stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[2].rstrip(",")

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path / "data")
    yield server
    server.kill()


def play(folder, scenario, battles):
    lines = arbiter("bots", "--scenario", scenario, "--battles", battles, "--out", folder, "--json")
    for line in lines:
        line["path"] = Path(line["file"]).with_suffix(".jsonl")
        arbiter("record", "convert", line["file"], line["path"])
    return lines


def test_streaming_resumes_after_the_arbiter_is_killed(server, tmp_path):
    played = {line["battle_id"]: line for line in play(tmp_path, "god-mode", 4)}
    battles = [battle_server.read_events(line["path"]) for line in played.values()]
    # The last battle has no end until after the crash, so it is certain to be live then.
    end = battles[-1].pop()
    stub = rpc.ArbiterServiceStub(grpc.insecure_channel(server.address))
    stream = battle_server.BattleServer(stub, battles).run()
    ruled = [next(stream)]
    server.kill()
    battles[-1].append(end)
    server.start()
    ruled += stream

    assert sorted(verdict.battle_id for verdict in ruled) == sorted(played)
    for verdict in ruled:
        suspects = [seat.seat for seat in verdict.seats if seat.ruling == verdicts.RULING_SUSPECT]
        assert (verdict.revision, suspects) == (1, played[verdict.battle_id]["truth"]["culprits"])


def test_each_battle_is_paid_once_across_repeats_and_restarts(server, tmp_path):
    ledger = tmp_path / "ledger.db"

    def script(name, *args):
        return [sys.executable, HERE / name, "--server", server.address, *args]

    def pay_until(rows):
        rewards = subprocess.Popen(script("rewards.py", ledger))
        try:
            for _ in range(300):
                time.sleep(0.1)
                with contextlib.suppress(sqlite3.OperationalError):
                    paid = sqlite3.connect(ledger).execute("SELECT battle_id, loot FROM payments").fetchall()
                    if len(paid) >= rows:
                        return sorted(paid)
        finally:
            rewards.kill()
            rewards.wait()

    played = play(tmp_path, "forged-result", 2) + play(tmp_path, "wrong-shadow", 1)
    paths = [line["path"] for line in played]
    output = subprocess.check_output(script("battle_server.py", "--verify", *paths), text=True)
    assert (output.count("RULING_CHEATED"), output.count("STATUS_HELD")) == (2, 1)
    assert len(pay_until(4)) == 4

    subprocess.check_call(script("battle_server.py", *paths), timeout=60)
    for line in played:
        arbiter("rerule", line["battle_id"], "--with-build", "1.1", "--server", server.address, "--json")
    truth = [(b["battle_id"], s["values"]["loot"]) for b in played for s in b["truth"]["outcome"]["seats"]]
    assert pay_until(6) == sorted(truth)
