// The arbiter's kit for games in C#. It needs only the base library, so it can be dropped into Unity.
//
// A game derives from Simulation. Its shadow calls Shadow.Serve from Main, and each client steps it
// through a Reporter.

using System;
using System.Collections.Generic;
using System.IO;
using System.Text;

namespace Arbiter
{
    /// <summary>Who sits in a seat.</summary>
    public sealed class Player
    {
        public string Id = "";
        public uint Team;
    }

    /// <summary>What a battle starts from.</summary>
    public sealed class Setup
    {
        public string Build = "", Mode = "";
        public ulong Seed;
        public uint FrameUs;
        /// <summary>The game's own settings, in its own format.</summary>
        public byte[] Config = new byte[0];
        /// <summary>The local player's seat, or -1 in a shadow. It must change nothing.</summary>
        public int Viewpoint = -1;
        public Player[] Seats = new Player[0];
    }

    public enum Standing { Loss, Draw, Win }

    /// <summary>How a battle ended for one seat.</summary>
    public sealed class SeatOutcome
    {
        public Standing Result;
        /// <summary>1 is first; 0 if the game has no ranks.</summary>
        public uint Rank;
        /// <summary>Score, loot and the like.</summary>
        public Dictionary<string, long> Values = new Dictionary<string, long>();
    }

    /// <summary>Throw it to say why a setup or a saved state cannot be played.</summary>
    public sealed class RefusedException : Exception
    {
        public RefusedException(string reason) : base(reason) { }
    }

    /// <summary>One battle. Its state depends on the setup and the frames, and on nothing else.</summary>
    public abstract class Simulation
    {
        /// <summary>Applies the bytes that the relay broadcast. It must accept any bytes.</summary>
        public abstract void Step(byte[] frame, Trace trace);

        /// <summary>A checksum of the whole state, of up to 32 bytes.</summary>
        public abstract byte[] Digest();

        /// <summary>By seat, or null while the battle goes on. It must end once every seat has left.</summary>
        public abstract SeatOutcome[] Outcome();

        /// <summary>A seat's facts, in the order of the spec.</summary>
        public virtual long[] Facts(int seat) { return new long[0]; }

        /// <summary>Names each input that the real client cannot produce. What only the state
        /// forbids, such as a skill on cooldown, is ordinary lag.</summary>
        public virtual void Violations(byte[] frame, Action<int, string> found) { }

        /// <summary>The digest that goes with a claim.</summary>
        public virtual byte[] FinalDigest() { return Digest(); }

        /// <summary>The whole state, or null if the game cannot save it.</summary>
        public virtual byte[] Save() { return null; }

        /// <summary>Turns a battle at frame 0 into the one that Save returned.</summary>
        public virtual void Load(byte[] saved) { throw new RefusedException("this game cannot load a saved state"); }
    }

    /// <summary>Each level includes those before it. The arbiter compares Sync entries.</summary>
    public enum Level { Off, Sync, Events, Debug }

    /// <summary>The sync log. Keys and lists of values are cut at 255.</summary>
    public sealed class Trace
    {
        enum Kind { Note, Draw, Facts, Frame }
        const int MaxBytes = 8 << 20;

        internal readonly MemoryStream Bytes = new MemoryStream();
        readonly BinaryWriter writer;
        Level kept;
        long frameStart;

        public Trace(Level level)
        {
            writer = new BinaryWriter(Bytes);
            kept = level;
        }

        /// <summary>Whether such entries are kept, for skipping the work of gathering them.</summary>
        public bool Wants(Level level) { return level <= kept && level != Level.Off; }

        /// <summary>Logs integers under a key.</summary>
        public void Note(Level level, string key, params long[] values)
        {
            if (Wants(level)) Write(Kind.Note, level, Encoding.UTF8.GetBytes(key), values);
        }

        /// <summary>Logs a draw. A BattleRng does this itself.</summary>
        public void Draw(string site, int low, int high, int value)
        {
            if (Wants(Level.Sync)) Write(Kind.Draw, Level.Sync, Encoding.UTF8.GetBytes(site), low, high, value);
        }

        /// <summary>Logs a seat's facts. Do it first in each step, so that a memory edit shows
        /// ahead of its effects.</summary>
        public void Facts(int seat, params long[] facts)
        {
            if (Wants(Level.Sync)) Write(Kind.Facts, Level.Sync, new[] { (byte)seat }, facts);
        }

        internal void Reset(Level level)
        {
            kept = level;
            Bytes.SetLength(0);
        }

        internal void Frame(uint number, byte[] frame)
        {
            if (!Wants(Level.Sync)) return;
            frameStart = Bytes.Length;
            Write(Kind.Frame, Level.Sync, new byte[0], number, unchecked((int)Crc32.Add(0, frame)));
        }

        void Write(Kind kind, Level level, byte[] key, params long[] values)
        {
            int keySize = Math.Min(key.Length, 255), count = Math.Min(values.Length, 255);
            bool wide = false;
            for (int i = 0; i < count; i++) wide |= values[i] < int.MinValue || values[i] > int.MaxValue;
            writer.Write((byte)((int)kind | (int)level << 2 | (wide ? 1 << 4 : 0)));
            writer.Write((byte)keySize);
            writer.Write((byte)count);
            writer.Write(key, 0, keySize);
            for (int i = 0; i < count; i++)
            {
                if (wide) writer.Write(values[i]);
                else writer.Write((int)values[i]);
            }
            if (Bytes.Length <= MaxBytes) return;
            // Half a frame would read as a difference, so all of it goes.
            Bytes.SetLength(frameStart);
            kept = Level.Off;
        }
    }

    /// <summary>CRC-32 as in zlib.</summary>
    static class Crc32
    {
        public static uint Add(uint crc, byte[] bytes)
        {
            foreach (byte next in bytes) crc = Add(crc, next);
            return crc;
        }

        public static uint Add(uint crc, byte next)
        {
            crc = ~crc ^ next;
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0xedb88320u : 0);
            return ~crc;
        }
    }

    /// <summary>The battle's random stream (SplitMix64), equal to sim-core's.</summary>
    public sealed class BattleRng
    {
        internal const ulong Golden = 0x9e3779b97f4a7c15;

        /// <summary>It is part of the battle's state: digest it and save it.</summary>
        public ulong State;

        public BattleRng(ulong seed) { State = seed; }

        /// <summary>Draws from low to high inclusive, and traces the draw under its site's name.</summary>
        public int Range(int low, int high, string site, Trace trace)
        {
            ulong span = (ulong)Math.Max((long)high - low + 1, 1);
            int value = unchecked(low + (int)((Mix(State += Golden) >> 32) * span >> 32));
            trace.Draw(site, low, high, value);
            return value;
        }

        internal static ulong Mix(ulong z)
        {
            z = unchecked((z ^ z >> 30) * 0xbf58476d1ce4e5b9);
            z = unchecked((z ^ z >> 27) * 0x94d049bb133111eb);
            return z ^ z >> 31;
        }
    }

    /// <summary>An 8-byte digest of a sequence of integers, equal to sim-core's.</summary>
    public sealed class Hasher
    {
        ulong hash = BattleRng.Golden;

        public Hasher Add(params long[] values)
        {
            foreach (long value in values)
            {
                hash = unchecked((hash ^ (ulong)value) * BattleRng.Golden);
                hash ^= hash >> 32;
            }
            return this;
        }

        public byte[] Finish()
        {
            var digest = new byte[8];
            ulong mixed = BattleRng.Mix(hash);
            for (int i = 0; i < 8; i++) digest[i] = (byte)(mixed >> 8 * i & 0xff);
            return digest;
        }
    }

    /// <summary>A client's state after a frame.</summary>
    public sealed class Report
    {
        public uint Frame;
        public byte[] Digest;
        /// <summary>The client's own seat's.</summary>
        public long[] Facts;
        /// <summary>Of the frames since the previous report was due; null if some were never seen.</summary>
        public uint? FramesCrc;
    }

    /// <summary>How a client saw the battle end.</summary>
    public sealed class Claim
    {
        public uint Frame;
        public byte[] FinalDigest;
        public SeatOutcome[] Outcome;
    }

    /// <summary>A client's trace of whole, consecutive frames.</summary>
    public sealed class Evidence
    {
        public byte[] Trace;
        /// <summary>Whether frames that were asked for are missing, being too old or too many.</summary>
        public bool Cut;
    }

    /// <summary>Steps a client's simulation, and keeps what the arbiter will want to know.</summary>
    public sealed class Reporter
    {
        const int RingFrames = 300, RingBytes = 4 << 20, EvidenceBytes = 256 << 10;

        readonly Simulation game;
        readonly int seat;
        readonly uint interval;
        readonly Queue<Trace> ring = new Queue<Trace>();
        long ringBytes;
        uint? crc;

        /// <summary>How much is traced.</summary>
        public Level Level = Level.Sync;

        /// <summary>The last frame that was stepped.</summary>
        public uint Frame { get; private set; }

        /// <summary>The interval is the setup's; 0 means no reports. For a loaded state, give the
        /// frame after which it was saved.</summary>
        public Reporter(Simulation game, int seat, uint interval, uint frame = 0)
        {
            this.game = game;
            this.seat = seat;
            this.interval = interval;
            Frame = frame;
            if (frame == 0) crc = 0;
        }

        /// <summary>The state now. Send one before the first step: it exposes a wrong seed, config or build.</summary>
        public Report Report()
        {
            return new Report { Frame = Frame, Digest = game.Digest(), Facts = game.Facts(seat), FramesCrc = crc };
        }

        /// <summary>Steps the next frame, and returns a report if one is due, or else null. After
        /// the outcome it does nothing.</summary>
        public Report Step(byte[] frame)
        {
            if (game.Outcome() != null) return null;
            Frame++;
            if (crc.HasValue)
            {
                for (int i = 0; i < 4; i++) crc = Crc32.Add(crc.Value, (byte)(frame.Length >> 8 * i & 0xff));
                crc = Crc32.Add(crc.Value, frame);
            }
            Trace trace = SpareTrace();
            trace.Frame(Frame, frame);
            game.Step(frame, trace);
            ring.Enqueue(trace);
            ringBytes += trace.Bytes.Length;

            if (interval == 0 || Frame % interval != 0) return null;
            Report report = Report();
            crc = 0;
            return report;
        }

        Trace SpareTrace()
        {
            Trace spare = null;
            while (ring.Count >= RingFrames || ringBytes > RingBytes)
            {
                spare = ring.Dequeue();
                ringBytes -= spare.Bytes.Length;
            }
            if (spare == null) return new Trace(Level);
            spare.Reset(Level);
            return spare;
        }

        /// <summary>The claim once the game has an outcome, or else null.</summary>
        public Claim Claim()
        {
            SeatOutcome[] outcome = game.Outcome();
            return outcome == null ? null : new Claim { Frame = Frame, FinalDigest = game.FinalDigest(), Outcome = outcome };
        }

        /// <summary>The answer to a finding that asks for these frames.</summary>
        public Evidence Evidence(uint first, uint last)
        {
            var bytes = new MemoryStream();
            long number = Frame - ring.Count;
            bool cut = Math.Max(first, 1) <= number;
            foreach (Trace trace in ring)
            {
                if (++number < first || number > last) continue;
                if (bytes.Length + trace.Bytes.Length > EvidenceBytes)
                {
                    cut = true;
                    break;
                }
                trace.Bytes.WriteTo(bytes);
            }
            return new Evidence { Trace = bytes.ToArray(), Cut = cut };
        }
    }

    /// <summary>The arbiter's side of a game: a process that answers on its standard streams.</summary>
    public sealed class Shadow
    {
        const uint Version = 1;
        enum Request : byte { Spec = 1, Start, Step, Save, Drop }
        enum Status : byte { Done, Refused, Failed }
        static readonly byte[] Marker = { 0, 0xff, (byte)'A', (byte)'N', (byte)'S', (byte)'W', (byte)'E', (byte)'R' };

        sealed class Battle
        {
            public Simulation Game;
            public int Seats;
        }

        struct Violation
        {
            public uint Frame;
            public int Seat;
            public string Rule;
        }

        readonly string spec;
        readonly Func<Setup, Simulation> start;
        readonly Dictionary<uint, Battle> battles = new Dictionary<uint, Battle>();
        readonly Trace trace = new Trace(Level.Off);
        readonly MemoryStream requestBytes = new MemoryStream(), answerBytes = new MemoryStream();
        readonly BinaryReader request;
        readonly BinaryWriter answer;

        Shadow(string spec, Func<Setup, Simulation> start)
        {
            this.spec = spec;
            this.start = start;
            request = new BinaryReader(requestBytes);
            answer = new BinaryWriter(answerBytes);
        }

        /// <summary>Answers the arbiter until it goes away.</summary>
        /// <param name="spec">Lines of "fact NAME more|less|neither MARGIN", "value NAME
        /// more|less|neither MARGIN", "entry KEY FIELD..." and "covers_outcome".</param>
        /// <param name="start">Makes a battle at frame 0.</param>
        public static void Serve(string spec, Func<Setup, Simulation> start)
        {
            Stream input = new BufferedStream(Console.OpenStandardInput()), output = Console.OpenStandardOutput();
            Console.SetIn(TextReader.Null);
            Console.SetOut(Console.Error);
            var shadow = new Shadow(spec, start);
            while (shadow.Receive(input, 4) && shadow.Receive(input, shadow.request.ReadInt32()))
            {
                shadow.Answer(output);
            }
        }

        bool Receive(Stream input, int size)
        {
            requestBytes.SetLength(size);
            requestBytes.Position = 0;
            for (int have = 0, more; have < size; have += more)
            {
                more = input.Read(requestBytes.GetBuffer(), have, size - have);
                if (more == 0) return false;
            }
            return true;
        }

        void Answer(Stream output)
        {
            uint id = request.ReadUInt32();
            var kind = (Request)request.ReadByte();
            if (kind == Request.Drop)
            {
                battles.Remove(id);
                return;
            }
            try
            {
                Begin(Status.Done);
                Carry(kind, id);
            }
            catch (Exception error)
            {
                // An exception spoils one battle, and the others carry on.
                bool refused = error is RefusedException;
                Begin(refused ? Status.Refused : Status.Failed);
                Write(refused ? error.Message : error.ToString());
            }
            answerBytes.Position = Marker.Length;
            answer.Write((int)answerBytes.Length - Marker.Length - 4);
            answerBytes.WriteTo(output);
            output.Flush();
        }

        void Begin(Status status)
        {
            answerBytes.SetLength(0);
            answer.Write(Marker);
            answer.Write(0);
            answer.Write((byte)status);
        }

        void Carry(Request kind, uint id)
        {
            switch (kind)
            {
                case Request.Spec:
                    answer.Write(Version);
                    Write(spec);
                    break;
                case Request.Start:
                    battles[id] = Start();
                    break;
                case Request.Step:
                    Step(battles[id].Game, battles[id].Seats);
                    break;
                case Request.Save:
                    byte[] saved = battles[id].Game.Save();
                    answer.Write(saved != null);
                    Write(saved ?? new byte[0]);
                    break;
                default:
                    throw new InvalidDataException("request " + kind + " is unknown");
            }
        }

        Battle Start()
        {
            var setup = new Setup
            {
                Build = ReadText(),
                Mode = ReadText(),
                Seed = request.ReadUInt64(),
                FrameUs = request.ReadUInt32(),
                Config = ReadBytes(),
                Viewpoint = request.ReadInt32(),
                Seats = new Player[request.ReadInt32()],
            };
            for (int seat = 0; seat < setup.Seats.Length; seat++)
            {
                setup.Seats[seat] = new Player { Id = ReadText(), Team = request.ReadUInt32() };
            }
            var battle = new Battle { Seats = setup.Seats.Length, Game = start(setup) };
            if (request.ReadBoolean()) battle.Game.Load(ReadBytes());
            return battle;
        }

        void Step(Simulation game, int seats)
        {
            uint first = request.ReadUInt32(), number = first;
            trace.Reset((Level)request.ReadByte());
            bool wantsFinal = request.ReadBoolean();
            var violations = new List<Violation>();
            Action<int, string> found = (seat, rule) =>
            {
                if (violations.Exists(known => known.Seat == seat)) return;
                violations.Add(new Violation { Frame = number, Seat = seat, Rule = rule });
            };

            SeatOutcome[] outcome = game.Outcome();
            for (; outcome == null && requestBytes.Position < requestBytes.Length; number++)
            {
                byte[] frame = ReadBytes();
                game.Violations(frame, found);
                trace.Frame(number, frame);
                game.Step(frame, trace);
                outcome = game.Outcome();
            }

            answer.Write(number - first);
            Write(game.Digest());
            Write(wantsFinal || outcome != null ? game.FinalDigest() : new byte[0]);
            var facts = new List<long>();
            for (int seat = 0; seat < seats; seat++) facts.AddRange(game.Facts(seat));
            Write(facts, answer.Write);
            Write(violations, Write);
            answer.Write(outcome != null);
            if (outcome != null) Write(outcome, Write);
            trace.Bytes.WriteTo(answerBytes);
        }

        byte[] ReadBytes() { return request.ReadBytes(request.ReadInt32()); }

        string ReadText() { return Encoding.UTF8.GetString(ReadBytes()); }

        void Write(byte[] bytes)
        {
            answer.Write(bytes.Length);
            answer.Write(bytes);
        }

        void Write(string text) { Write(Encoding.UTF8.GetBytes(text)); }

        void Write<T>(ICollection<T> items, Action<T> write)
        {
            answer.Write(items.Count);
            foreach (T item in items) write(item);
        }

        void Write(Violation violation)
        {
            answer.Write(violation.Frame);
            answer.Write(violation.Seat);
            Write(violation.Rule);
        }

        void Write(SeatOutcome seat)
        {
            answer.Write((byte)seat.Result);
            answer.Write(seat.Rank);
            Write(seat.Values, value =>
            {
                Write(value.Key);
                answer.Write(value.Value);
            });
        }
    }
}
