//! The published test vectors are what this crate computes.

use sim_core::{Angle, BattleRng, CosmeticRng, Fx, Hasher, Level, Trace, Vec2};

fn numbers<T: Into<i64>>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|value| value.into().to_string()).collect::<Vec<_>>().join(" ")
}

fn traced(write: impl FnOnce(&mut Trace)) -> String {
    let mut trace = Trace::new(Level::Debug);
    write(&mut trace);
    trace.bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn answer(operation: &str, arguments: &[i64]) -> String {
    let int = |index: usize| i32::try_from(arguments[index]).unwrap();
    let fx = |index| Fx::from_bits(int(index));
    let vec = |index| Vec2::new(fx(index), fx(index + 1));
    let parts = |vec: Vec2| numbers([vec.x, vec.y]);
    let angle = || Angle(arguments[0].try_into().unwrap());
    let seed = arguments.first().map_or(0, |seed| seed.cast_unsigned());
    let (mut battle, mut cosmetic, off) =
        (BattleRng::new(seed), CosmeticRng::new(seed), &mut Trace::default());
    match operation {
        "from_int" => numbers([Fx::from_int(int(0))]),
        "floor" => numbers([fx(0).floor()]),
        "abs" => numbers([fx(0).abs()]),
        "neg" => numbers([-fx(0)]),
        "sqrt" => numbers([fx(0).sqrt()]),
        "squared" => numbers([fx(0).squared().cast_signed()]),
        "add" => numbers([fx(0) + fx(1)]),
        "sub" => numbers([fx(0) - fx(1)]),
        "mul" => numbers([fx(0) * fx(1)]),
        "div" => numbers([fx(0) / fx(1)]),
        "ratio" => numbers([Fx::ratio(int(0), int(1))]),
        "vec_add" => parts(vec(0) + vec(2)),
        "vec_sub" => parts(vec(0) - vec(2)),
        "dot" => numbers([vec(0).dot(vec(2))]),
        "scale" => parts(vec(0) * fx(2)),
        "with_length" => parts(vec(0).with_length(fx(2))),
        "length" => numbers([vec(0).length()]),
        "length_squared" => numbers([vec(0).length_squared().cast_signed()]),
        "angle" => numbers([vec(0).angle().0]),
        "sin" => numbers([angle().sin()]),
        "cos" => numbers([angle().cos()]),
        "direction" => parts(angle().direction()),
        "battle" => numbers((0..4).map(|_| battle.range(int(1), int(2), "", off))),
        "cosmetic" => numbers((0..4).map(|_| cosmetic.range(int(1), int(2)))),
        "chance" => numbers([battle.chance(int(1), "", off), cosmetic.chance(int(1))]),
        "bits" => numbers([cosmetic.bits().cast_signed()]),
        "digest" => format!("{:?}", Hasher::default().add(arguments).finish()),
        "note" => traced(|trace| trace.note(Level::from_number(int(0) as u8), "key", &arguments[1..])),
        "draw" => traced(|trace| trace.draw("key", int(0), int(1), int(2))),
        "facts" => traced(|trace| trace.facts(int(0) as u32, &arguments[1..])),
        "frame" => {
            let bytes: Vec<u8> = arguments[1..].iter().map(|&byte| byte as u8).collect();
            traced(|trace| trace.frame(int(0) as u32, &bytes))
        }
        other => panic!("unknown operation {other}"),
    }
}

#[test]
fn every_vector_holds() {
    let lines = include_str!("../vectors.txt").lines();
    let vectors: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    assert!(vectors.len() > 300);
    for line in vectors {
        let (question, expected) = line.split_once(" = ").unwrap();
        let words: Vec<_> = question.split(' ').collect();
        let arguments: Vec<i64> = words[1..].iter().map(|word| word.parse().unwrap()).collect();
        assert_eq!(answer(words[0], &arguments), expected, "{question}");
    }
}
