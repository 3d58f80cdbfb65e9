// Brawl, with faults to order. Compile it with the C# starter's Brawl.cs, in place of Program.cs.
//
// A frame that is the text "!" and a fault's name causes that fault and then plays as in brawl. A
// setup whose mode is such a text causes it at the start.

using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Text;
using System.Threading;
using Arbiter;

sealed class Faulty : Brawl
{
    static readonly List<byte[]> Hoard = new List<byte[]>();

    Faulty(Setup setup) : base(setup) { Misbehave(setup.Mode, new Trace(Level.Off)); }

    static void Main()
    {
        Console.Write("a banner on standard output");
        Shadow.Serve(Spec, setup => new Faulty(setup));
    }

    public override void Step(byte[] frame, Trace trace)
    {
        Misbehave(Encoding.ASCII.GetString(frame), trace);
        base.Step(frame, trace);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void SpringTrap() { throw new InvalidOperationException("sprung"); }

    static void Misbehave(string order, Trace trace)
    {
        if (order.Length < 2 || order[0] != '!') return;
        Console.WriteLine("about to " + order.Substring(1));
        if (order == "!trap") SpringTrap();
        if (order == "!exit") Environment.Exit(3);
        while (order == "!loop") { }
        while (order == "!sleep") Thread.Sleep(1000);
        // It gives up at 1 GiB, so that a broken limit fails a test and not the machine.
        for (int i = 0; order == "!hog" && i < 1024; i++)
        {
            var block = new byte[1 << 20];
            for (int at = 0; at < block.Length; at += 4096) block[at] = 1;
            Hoard.Add(block);
        }
        for (int i = 0; order == "!print" && i < 10000; i++) Console.WriteLine("chatter, line " + i);
        for (int i = 0; order == "!flood" && i < 3000; i++) trace.Note(Level.Sync, "flood", new long[255]);
    }
}
