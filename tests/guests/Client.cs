// A brawl client for seat 1 that prints what it would send. client.c prints the same.

using System;
using Arbiter;

static class Client
{
    static string Hex(byte[] bytes) { return BitConverter.ToString(bytes).Replace("-", "").ToLowerInvariant(); }

    static void Main()
    {
        var reporter = new Reporter(new Brawl(new Setup { Seed = ulong.MaxValue, Seats = new Player[2] }), 1, 30);
        for (int n = 1; n <= 400; n++)
        {
            Report report = reporter.Step(new[] { (byte)(n % 3), (byte)(n % 2 + 1) });
            if (report != null) Console.WriteLine(report.Frame + " " + report.FramesCrc + " " + Hex(report.Digest));
        }
        for (uint first = 100; first <= 400; first += 100)
        {
            Evidence evidence = reporter.Evidence(first, first + 2);
            Console.WriteLine((evidence.Cut ? "1 " : "0 ") + Hex(evidence.Trace));
        }
    }
}
