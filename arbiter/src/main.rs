//! The `arbiter` command, with the reference game compiled in.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    arbiter::main(arbiter::reference_builds())
}
