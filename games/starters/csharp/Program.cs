// The shadow's entry point. Clients leave this file out, and step a Brawl through an Arbiter.Reporter.

static class Program
{
    static void Main() { Arbiter.Shadow.Serve(Brawl.Spec, setup => new Brawl(setup)); }
}
