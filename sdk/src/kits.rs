//! The guest kits' files, by name: what a game in another language adds to its own code.

/// For C and C++, as WebAssembly or as a process.
pub const C: &[(&str, &str)] = &[
    ("arbiter.h", include_str!("../c/arbiter.h")),
    ("arbiter.c", include_str!("../c/arbiter.c")),
    ("arbiter_guest.c", include_str!("../c/arbiter_guest.c")),
    ("arbiter_main.c", include_str!("../c/arbiter_main.c")),
];
/// For Lua 5.4.
pub const LUA: &[(&str, &str)] = &[("arbiter.lua", include_str!("../lua/arbiter.lua"))];
/// For C#.
pub const CSHARP: &[(&str, &str)] = &[("Arbiter.cs", include_str!("../csharp/Arbiter.cs"))];
