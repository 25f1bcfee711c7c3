// An HTTP server with a thread for each connection. Every third request panics on its way, and is caught.
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let listener = TcpListener::bind(std::env::args().nth(1).unwrap()).unwrap();
    for stream in listener.incoming() {
        let mut stream = stream.unwrap();
        std::thread::spawn(move || {
            let lines: Vec<String> = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(n) = lines.first().and_then(|line| line.split(['/', ' ']).nth(2)?.parse::<u64>().ok()) else { return };
            let squares: BTreeMap<String, u64> = (1..=n).map(|i| (i.to_string(), i * i)).collect();
            assert_eq!(std::panic::catch_unwind(|| assert!(n % 3 != 0)).is_err(), n % 3 == 0);
            let _ = write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", squares.values().sum::<u64>());
        });
    }
}
