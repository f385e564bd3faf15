//! A handler that uses `std::net` as its input says.
//!
//! The input has a step on each line. The result has a line for each: its answer, or `error: MESSAGE`.
//!
//! | step | does, and answers |
//! |---|---|
//! | `connect HOST:PORT` | opens the socket that later steps use; `ok` |
//! | `tls NAME OPTION=VALUE...` | secures it, where a `VALUE` of `$NAME` is that variable; `VERSION ALPN CERTIFICATES` |
//! | `say TEXT` | writes a line; the line that comes back |
//! | `send BYTES` | writes that many; `ok` |
//! | `read` | reads to the end; how many bytes came |
//! | `drain` | ends its output, and then does the same |
//! | `close` | `ok` |
//! | `hoard HOST:PORT` | connects until that fails, closes all, and connects again; how many it held |
//! | `tick` | writes the line `attempt N` again and again, whatever fails |
//! | `listen`, `udp` | binds such a socket |

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use wasmcron_sdk::tls::Tls;
use wasmcron_sdk::{Context, Result};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    let (mut socket, mut answers) = (None, Vec::new());
    for step in ctx.input().unwrap_or_default().lines() {
        let answer = take(ctx, &Vec::from_iter(step.split(' ')), &mut socket);
        answers.push(answer.unwrap_or_else(|error| format!("error: {error}")));
    }
    // It is for the host to close what a handler leaves open.
    std::mem::forget(socket);
    Ok(answers.join("\n"))
}

fn take(ctx: Context, step: &[&str], socket: &mut Option<TcpStream>) -> Result<String> {
    match (step, socket.as_ref()) {
        (["connect", address], _) => *socket = Some(TcpStream::connect(address)?),
        (["close"], _) => *socket = None,
        (["listen"], _) => _ = TcpListener::bind("127.0.0.1:0")?,
        (["udp"], _) => _ = UdpSocket::bind("127.0.0.1:0")?,
        (["hoard", address], _) => {
            let held = Vec::from_iter(std::iter::from_fn(|| TcpStream::connect(address).ok())).len();
            return Ok(TcpStream::connect(address).map(|_| held.to_string())?);
        }
        (["tls", name, options @ ..], Some(stream)) => return secure(stream, name, options),
        (["say", text], Some(mut stream)) => {
            stream.write_all(format!("{text}\n").as_bytes())?;
            return read_line(stream);
        }
        (["send", bytes], Some(mut stream)) => {
            let mut filler = io::BufReader::with_capacity(64 << 10, io::repeat(b'x').take(bytes.parse()?));
            io::copy(&mut filler, &mut stream)?;
        }
        ([verb @ ("read" | "drain")], Some(stream)) => {
            if *verb == "drain" {
                stream.shutdown(Shutdown::Write)?;
            }
            return Ok(io::copy(&mut io::BufReader::with_capacity(64 << 10, stream), &mut io::sink())?.to_string());
        }
        (["tick"], Some(mut stream)) => loop {
            _ = stream.write_all(format!("attempt {}\n", ctx.attempt()).as_bytes());
            std::thread::sleep(Duration::from_millis(10));
        },
        _ => return Err(format!("cannot take the step {step:?}").into()),
    }
    Ok("ok".to_owned())
}

fn secure(stream: &TcpStream, name: &str, options: &[&str]) -> Result<String> {
    let mut tls = Tls::new();
    for option in options {
        tls = match option.split_once('=').ok_or("an option is NAME=VALUE")? {
            ("timeout", ms) => tls.timeout(Duration::from_millis(ms.parse()?)),
            (name, value) => tls.option(name, value.strip_prefix('$').map_or(Ok(value.to_owned()), std::env::var)?),
        };
    }
    let agreed = tls.secure(stream, name)?;
    Ok(format!("{} {} {}", agreed.version, agreed.alpn.as_deref().unwrap_or("-"), agreed.certificates.len()))
}

/// It reads nothing past the line, which may be the last in plain text.
fn read_line(mut stream: &TcpStream) -> Result<String> {
    let (mut line, mut byte) = (String::new(), [0]);
    loop {
        match stream.read_exact(&mut byte).map(|()| byte)? {
            [b'\n'] => return Ok(line),
            [byte] => line.push(byte.into()),
        }
    }
}
