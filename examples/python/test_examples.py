"""Runs the examples against a real server. The ARBITER variable names its binary."""

import contextlib
import io
import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import grpc
import pandas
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


def export(server):
    """The seats as pandas reads them with no options, and with the apostrophes taken out again."""
    data = subprocess.check_output([ARBITER, "stats", "--csv", "--server", server.address])
    seats = pandas.read_csv(io.BytesIO(data))
    return data, seats, seats.replace(r"(^|;)'", r"\1", regex=True)


def test_pandas_reads_the_seats_and_agrees_with_the_groups(server):
    assert export(server)[1].empty
    for scenario, battles in [("honest", 6), ("extra-random", 2), ("quitter", 1), ("silent", 1)]:
        arbiter("bots", "--scenario", scenario, "--battles", battles, "--server", server.address, "--json")
    _, _, seats = export(server)
    assert seats.battle_id.nunique() == 10 and set(seats.build) == {"1.0"}
    assert pandas.to_datetime(seats.ruled_at).is_monotonic_increasing
    figures = seats.loc[:, "battle_desynced":].filter(regex="(?<!_grade)$")
    assert figures.shape[1] > 100 and all(map(pandas.api.types.is_numeric_dtype, figures.dtypes))

    groups = arbiter("stats", "--by", "carrier", "--without-dropped", "--server", server.address, "--json")
    kept = seats[seats.dropped == 0]
    assert sum(group["seats"]["total"] for group in groups) == len(kept) < len(seats)
    for group in groups:
        rows = kept[kept.carrier.fillna("") == group["key"]["carrier"]]
        assert group["battles"]["total"] == rows.battle_id.nunique()
        assert (group["seats"]["checked"], group["seats"]["desynced"]) == (
            rows.desynced.count(),
            rows.desynced.sum(),
        )
        for name, share in group["shares"].items():
            assert share["mean"] == pytest.approx(rows[name].mean(), abs=2e-6)
        for name, series in group["series"].items():
            assert series["mean"] == pytest.approx(rows[f"{name}_mean"].mean())
            assert (series["min"], series["max"]) == (rows[f"{name}_min"].min(), rows[f"{name}_max"].max())
            for mark in ["reached_50", "reached_70", "reached_100"]:
                shares = rows[f"{name}_{mark}"] / rows[f"{name}_count"]
                assert series[mark] == pytest.approx(shares.mean(), abs=2e-6)
        if ping := group["series"].get("ping_us"):
            assert ping["grades"]["seats"] == rows.ping_us_grade.value_counts().to_dict()


def test_awkward_names_stay_text(server, tmp_path):
    names = [
        "007",
        "7",
        "1.10",
        "1e5",
        "12345678901234567890",
        "inf",
        "True",
        "NA",
        "None",
        "nan",
        "#N/A",
        "<NA>",
    ]
    names += [
        "华为 Mate 60",
        'a,"b"',
        "=1+1",
        "-1",
        "@x",
        " =1",
        "＝1",
        "x;=1+1",
        'x;"=1',
        "'",
        "x;'y",
        " ",
        "1 ",
    ]
    names += sorted(pandas._libs.parsers.STR_NA_VALUES - {""})
    dice = random.Random(1)
    names += ["".join(dice.choices("01.eEdD+-_ ;'\",=naif", k=dice.randint(1, 4))) for _ in range(1000)]
    for start in range(0, len(names), 250):
        players = [{"player_id": name} for name in names[start : start + 250]]
        setup = {"battle_id": f"{start:05}", "game": "g", "build": "1", "frame_us": 33333, "seats": players}
        lines = [{"arbiter_record": 1}, {"setup": setup}, {"end": {}}]
        (tmp_path / "names.jsonl").write_text("\n".join(map(json.dumps, lines)))
        arbiter("verify", tmp_path / "names.jsonl", "--server", server.address, "--json")

    data, seats, plain = export(server)
    assert list(plain.player_id) == names and plain.battle_id[0] == "00000"
    assert seats.ping_us_mean.isna().all() and seats.device.isna().all()
    assert not any(
        part.lstrip(' "').startswith(tuple("=+-@＝")) for name in seats.player_id for part in name.split(";")
    )
    # pandas guesses a column's type from its values, so each name must also be safe alone.
    columns = pandas.read_csv(io.StringIO(seats[["player_id"]].T.to_csv(index=False)))
    assert list(columns.iloc[0]) == list(seats.player_id)
    assert "华为 Mate 60" in data.decode("utf-8-sig")
