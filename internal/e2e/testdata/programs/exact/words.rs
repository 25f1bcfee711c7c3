// Matches, trait objects, collections, formatting, and panics that are caught. It pauses as pause.h says.
use std::collections::BTreeMap;
use std::io::Read;
use std::panic;

enum Token {
    Number(u64),
    Word(String),
    Sign(char),
}

fn token(n: u64) -> Token {
    match n % 7 {
        0 | 3 => Token::Number(n / 7),
        1 | 4 | 5 => Token::Word(format!("w{:x}", n % 40)),
        _ => Token::Sign(['+', '*', 'é'][(n % 3) as usize]),
    }
}

fn work(scale: u64) -> u64 {
    let steps: [Box<dyn Fn(u64) -> u64>; 2] = [Box::new(|n| n / 3), Box::new(|n| n.checked_mul(n).unwrap_or(1))];
    let mut words = BTreeMap::new();
    let mut numbers = Vec::new();
    for i in 0..20 * scale {
        match token(i * 7919 % 1009) {
            Token::Number(n) => numbers.push(steps[(n % 2) as usize](n)),
            Token::Word(word) => *words.entry(word).or_insert(0u64) += 1,
            Token::Sign(sign) => numbers.push(sign.len_utf8() as u64),
        }
    }
    numbers.sort();
    panic::set_hook(Box::new(|_| {}));
    let caught = (0..2 * scale).filter(|i| panic::catch_unwind(|| numbers.clone()[*i as usize % 2 * 100_000]).is_err()).count();
    numbers.iter().chain(words.values()).fold(caught as u64, |sum, n| sum.wrapping_mul(31).wrapping_add(*n))
}

fn pause_after(line: &str) {
    println!("{}", line);
    // Reading stdin() would take both lines into its buffer.
    let mut input = std::mem::ManuallyDrop::new(unsafe { <std::fs::File as std::os::unix::io::FromRawFd>::from_raw_fd(0) });
    input.read_exact(&mut [0]).unwrap();
}

fn main() {
    let scale = std::env::args().nth(1).unwrap().parse().unwrap();
    pause_after("ready");
    let sum = work(scale);
    pause_after("ok");
    println!("{}", sum);
}
