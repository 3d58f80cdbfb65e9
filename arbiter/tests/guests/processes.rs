//! How battles share processes, and how processes end.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use arbiter::hosts::{Fault, Game, Instance, Limits, process};

use crate::build::{Folder, faulty_c};
use crate::{LIMITS, assert_blamed, setup, step};

/// Notes each process's id, and then becomes the game.
const NOTED: [&str; 3] = ["sh", "-c", "echo $$ >> pids; exec ./game"];

fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

fn start_many(game: &dyn Game, count: usize) -> Vec<Box<dyn Instance>> {
    (0..count).map(|_| game.start(&setup("", 2, 1), None, false).unwrap()).collect()
}

/// The state of each noted process that is still alive.
fn living(folder: &Folder) -> Vec<char> {
    let state =
        |pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit(") ").next()?.chars().next();
    folder.read("pids").lines().filter_map(state).filter(|&state| state != 'Z').collect()
}

fn comes_true(condition: impl Fn() -> bool) -> bool {
    (0..1000).any(|_| {
        thread::sleep(Duration::from_millis(10));
        condition()
    })
}

#[test]
fn battles_spread_over_the_cores_and_processes_end_with_the_game() {
    let folder = faulty_c();
    let game = folder.process(&NOTED, 4);
    let mut battles = start_many(&*game, 4 * cores());
    assert_eq!(living(&folder).len(), cores());
    battles.extend(start_many(&*game, 1));
    assert_eq!(living(&folder).len(), cores() + 1);
    drop((battles, game));
    assert_eq!(living(&folder), ['R'; 0]);
}

#[test]
fn a_death_loses_the_battles_of_one_process_and_blames_none() {
    let folder = faulty_c();
    let game = folder.process(&NOTED, 100);
    let mut battles = start_many(&*game, 3 * cores());
    assert!(matches!(step(&mut battles[0], &[b"!exit"]), Err(Fault::Implicated(_))));
    let faults: Vec<_> = battles[1..].iter_mut().filter_map(|battle| step(battle, &[b""]).err()).collect();
    assert!(matches!(faults[..], [Fault::Lost(_), Fault::Lost(_)]), "{faults:?}");
    assert!(start_many(&*game, cores()).iter_mut().all(|battle| step(battle, &[b""]).is_ok()));
}

#[test]
fn a_battle_does_not_wait_out_its_neighbours_loop() {
    let folder = faulty_c();
    let limits = Limits { run: Duration::from_secs(2), ..LIMITS };
    let game = process::open(&NOTED.map(String::from), folder.path(), 100, limits).unwrap();
    let mut battles = start_many(&*game, cores() + 1);
    let (mut neighbour, mut spinner) = (battles.pop().unwrap(), battles.remove(0));
    let spinning = thread::spawn(move || step(&mut spinner, &[b"!loop"]));
    let fault = std::iter::repeat_with(|| step(&mut neighbour, &[]).err()).flatten().next();
    assert!(matches!(&fault, Some(Fault::Lost(text)) if text.contains("holding up")), "{fault:?}");
    drop(neighbour);
    assert!(start_many(&*game, 2 * cores()).iter_mut().all(|battle| step(battle, &[b""]).is_ok()));
    assert!(!spinning.is_finished());
    assert!(matches!(spinning.join().unwrap(), Err(Fault::Implicated(_))));
}

#[test]
fn a_process_outlives_the_thread_that_asked_for_it() {
    let folder = faulty_c();
    let game = folder.process(&["./game"], 1);
    let mut battles = thread::spawn(move || start_many(&*game, 1)).join().unwrap();
    thread::sleep(Duration::from_millis(50));
    assert_eq!(step(&mut battles[0], &[b""]).unwrap().stepped, 1);
}

#[test]
fn a_game_behind_a_script_is_held_to_the_limits() {
    let folder = faulty_c();
    let game = folder.process(&["sh", "-c", "./game; true"], 1);
    assert_blamed(step(&mut start_many(&*game, 1)[0], &[b"!loop"]), &["CPU time"]);
    assert_blamed(step(&mut start_many(&*game, 1)[0], &[b"!hog"]), &["memory limit"]);
}

#[test]
fn a_command_that_is_no_game_is_refused_with_the_reason() {
    let folder = Folder::empty();
    let reason = |command: &[&str]| folder.try_process(command, 1).err().unwrap();
    assert_eq!(reason(&[]), "the command is empty");
    assert!(reason(&["./absent"]).starts_with("cannot run ./absent"));
    assert!(
        reason(&["sh", "-c", "echo no licence; exit 9"]).ends_with("status: 9\nlast output:\nno licence")
    );
    let future = r"printf '\0\377ANSWER\5\0\0\0\0\2\0\0\0'; cat > /dev/null";
    assert!(reason(&["sh", "-c", future]).contains("it speaks version 2"));
}

/// This test runs itself again, in the part of the arbiter that is killed.
#[test]
fn no_process_outlives_a_killed_arbiter() {
    const FOLDER: &str = "DOOMED_ARBITER_FOLDER";
    if let Some(folder) = env::var_os(FOLDER) {
        let script = "echo $$ >> pids; sh -c 'echo $$ >> pids; exec ./game'; true";
        let limits = Limits { run: Duration::from_secs(20), ..LIMITS };
        let game =
            process::open(&["sh", "-c", script].map(String::from), Path::new(&folder), 1, limits).unwrap();
        let mut battles = start_many(&*game, 1);
        fs::write(Path::new(&folder).join("started"), "yes").unwrap();
        return assert_blamed(step(&mut battles[0], &[b"!loop"]), &["time limit"]);
    }
    let folder = faulty_c();
    let mut again = Command::new(env::current_exe().unwrap());
    again.arg("no_process_outlives_a_killed_arbiter").env(FOLDER, folder.path()).stdout(Stdio::null());
    let mut arbiter = again.spawn().unwrap();
    let spun = comes_true(|| folder.read("started") == "yes" && living(&folder) == ['S', 'R']);
    arbiter.kill().unwrap();
    arbiter.wait().unwrap();
    assert!(spun);
    assert!(comes_true(|| living(&folder).is_empty()), "{} outlived it", folder.read("pids"));
}
