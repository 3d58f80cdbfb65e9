// Brawl: each fighter strikes the next one who is standing, or heals, until one is left.
//
// A frame holds a byte for each seat: 0 waits, 1 strikes, 2 heals and 3 leaves.

using System;
using System.Collections.Generic;
using System.IO;
using Arbiter;

public class Brawl : Simulation
{
    public const string Spec = @"
        fact hp more 0
        fact cooldown less 1
        fact score more 0
        value score more 0
        entry fighter seat hp cooldown score
        covers_outcome";

    const long FullHp = 100, TimeLimitFrames = 9000;
    const byte Wait = 0, Strike = 1, Heal = 2, Leave = 3;

    sealed class Fighter
    {
        public long Hp = FullHp; // 0 is out
        public long Cooldown; // frames until it can act
        public long Score; // damage dealt
    }

    readonly Fighter[] fighters;
    readonly BattleRng rng;
    long frames;

    public Brawl(Setup setup)
    {
        if (setup.Seats.Length < 2) throw new RefusedException("brawl needs at least 2 seats");
        fighters = Array.ConvertAll(setup.Seats, player => new Fighter());
        rng = new BattleRng(setup.Seed);
    }

    public override void Step(byte[] frame, Trace trace)
    {
        bool tracing = trace.Wants(Level.Sync);
        for (int seat = 0; tracing && seat < fighters.Length; seat++) trace.Facts(seat, Facts(seat));
        frames++;
        for (int seat = 0; seat < fighters.Length; seat++) Act(seat, seat < frame.Length ? frame[seat] : Wait, trace);
        for (int seat = 0; tracing && seat < fighters.Length; seat++)
        {
            Fighter fighter = fighters[seat];
            trace.Note(Level.Sync, "fighter", seat, fighter.Hp, fighter.Cooldown, fighter.Score);
        }
    }

    void Act(int seat, byte input, Trace trace)
    {
        Fighter me = fighters[seat], target = NextStanding(seat);
        if (me.Cooldown > 0) me.Cooldown--;
        if (me.Hp == 0) return;
        if (input == Strike && target != null && me.Cooldown == 0)
        {
            long damage = Math.Min(rng.Range(1, 6, "strike", trace), target.Hp);
            target.Hp -= damage;
            me.Score += damage;
            me.Cooldown = 10;
        }
        else if (input == Heal && me.Cooldown == 0)
        {
            me.Hp = Math.Min(me.Hp + rng.Range(1, 3, "heal", trace), FullHp);
            me.Cooldown = 20;
        }
        else if (input == Leave)
        {
            me.Hp = 0;
        }
    }

    Fighter NextStanding(int seat)
    {
        for (int step = 1; step < fighters.Length; step++)
        {
            Fighter other = fighters[(seat + step) % fighters.Length];
            if (other.Hp > 0) return other;
        }
        return null;
    }

    public override long[] Facts(int seat)
    {
        return new[] { fighters[seat].Hp, fighters[seat].Cooldown, fighters[seat].Score };
    }

    // The whole state, which is both digested and saved.
    long[] Words()
    {
        var words = new List<long> { frames, unchecked((long)rng.State) };
        for (int seat = 0; seat < fighters.Length; seat++) words.AddRange(Facts(seat));
        return words.ToArray();
    }

    public override byte[] Digest() { return new Hasher().Add(Words()).Finish(); }

    uint CountWithHp(long atLeast)
    {
        uint count = 0;
        foreach (Fighter fighter in fighters)
        {
            if (fighter.Hp >= atLeast) count++;
        }
        return count;
    }

    public override SeatOutcome[] Outcome()
    {
        if (CountWithHp(1) > 1 && frames < TimeLimitFrames) return null;
        return Array.ConvertAll(fighters, fighter =>
        {
            uint rank = CountWithHp(fighter.Hp + 1) + 1;
            Standing result = rank > 1 ? Standing.Loss : CountWithHp(fighter.Hp) > 1 ? Standing.Draw : Standing.Win;
            return new SeatOutcome { Result = result, Rank = rank, Values = { { "score", fighter.Score } } };
        });
    }

    public override void Violations(byte[] frame, Action<int, string> found)
    {
        for (int seat = 0; seat < fighters.Length && seat < frame.Length; seat++)
        {
            if (frame[seat] > Leave) found(seat, "an unknown action");
        }
    }

    public override byte[] Save()
    {
        var saved = new MemoryStream();
        Array.ForEach(Words(), new BinaryWriter(saved).Write);
        return saved.ToArray();
    }

    public override void Load(byte[] saved)
    {
        if (saved.Length < 8 * Words().Length) throw new RefusedException("the saved state is cut short");
        var words = new BinaryReader(new MemoryStream(saved));
        frames = words.ReadInt64();
        rng.State = words.ReadUInt64();
        foreach (Fighter fighter in fighters)
        {
            fighter.Hp = words.ReadInt64();
            fighter.Cooldown = words.ReadInt64();
            fighter.Score = words.ReadInt64();
        }
    }
}
